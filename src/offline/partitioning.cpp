#include "offline/partitioning.h"

#include <numeric>

#include "base/parallel.h"
#include "value/hash.h"

namespace tilesaw {
namespace {

constexpr size_t kPartitionRows = 48'000;
constexpr size_t kPartitionBytes = size_t{8} << 20;
constexpr size_t kFewestRowsToShare = 2000;
// More partitions cut a batch into slices too small to move well, on disk above all. So past this many, partitions
// grow instead, up to a point.
constexpr size_t kPreferredPartitions = 256;
constexpr size_t kMostGrowth = 10;
constexpr size_t kMostPartitions = 4096;

constexpr size_t kLargestBatch = size_t{1} << 16;
constexpr size_t kSmallestBatch = 256;
constexpr size_t kLargestBatchBytes = size_t{96} << 20;

// Independent of the hash tables within a partition, which would otherwise see only a sliver of their hash's range.
uint64_t spread(Bytes key) { return stable_hash(key, 1); }
uint64_t spread(Word key) {
  const UInt128 product = UInt128{static_cast<uint64_t>(key) ^ 0x2D35'8DCC'AA6C'78A5} * 0x8BB8'4B93'962E'ACC9;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace

Vector<uint64_t> hash_keys(const Column& keys) {
  Vector<uint64_t> hashes(keys.size());
  keys.visit(
      [&](auto values) { std::ranges::transform(values, hashes.begin(), [](auto key) { return spread(key); }); });
  return hashes;
}

Vector<Row> partition_keys(const Column& keys, std::span<const uint64_t> hashes, size_t partitions) {
  Vector<Row> result(hashes.size());
  std::ranges::transform(hashes, result.begin(), [count = static_cast<Row>(partitions)](uint64_t hash) {
    return static_cast<Row>((hash >> 32) * count >> 32);
  });
  for (size_t row = 0; row < keys.valid.size(); ++row) {
    if (!keys.valid[row]) result[row] = static_cast<Row>(partitions);
  }
  return result;
}

size_t choose_partition_count(size_t rows, size_t bytes) {
  const size_t for_threads = std::min(8 * thread_count(), rows / kFewestRowsToShare);
  const size_t for_caches = std::max(rows / kPartitionRows, bytes / kPartitionBytes);
  const size_t for_size = std::max(std::min(for_caches, kPreferredPartitions), for_caches / kMostGrowth);
  return std::clamp<size_t>(std::max(for_threads, for_size), 1, kMostPartitions);
}

std::vector<size_t> large_partitions_first(std::span<const size_t> rows) {
  const size_t total = std::reduce(rows.begin(), rows.end());
  std::vector<size_t> order(rows.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_partition(order, [&](size_t partition) { return rows[partition] > 4 * total / rows.size(); });
  return order;
}

size_t choose_batch_bytes(size_t memory_limit) {
  return std::min(kLargestBatchBytes, memory_limit / thread_count() / 32);
}

size_t choose_batch_rows(const Dataset& data, size_t added_bytes_per_row, size_t memory_limit) {
  const size_t row_bytes = 1 + added_bytes_per_row +
                           std::max(8 * data.schema().size(), 2 * data.estimated_bytes() / (data.estimated_rows() + 1));
  return std::clamp(choose_batch_bytes(memory_limit) / row_bytes, kSmallestBatch, kLargestBatch);
}

}  // namespace tilesaw
