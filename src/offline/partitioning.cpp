#include "offline/partitioning.h"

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

}  // namespace tilesaw
