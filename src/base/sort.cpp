#include "base/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include <hwy/contrib/sort/vqsort.h>

#include "base/parallel.h"

namespace tilesaw {
namespace {

constexpr size_t kParallelRows = size_t{1} << 18;
constexpr size_t kInsertionRows = 12;

template <class T>
void sort_in_parallel(std::span<T> items) {
  if (items.size() >= kParallelRows) {
    std::array<T, 63> sample;
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = items[items.size() / sample.size() * i];
    std::sort(sample.begin(), sample.end());
    const T pivot = sample[sample.size() / 2];
    size_t below = 0;
    for (T& item : items) {  // A partition without branches.
      const bool is_below = item < pivot;
      std::swap(item, items[below]);
      below += is_below;
    }
    if (std::min(below, items.size() - below) > items.size() / 16) {
      return parallel_for(2, [&](size_t half) { sort_in_parallel(half ? items.subspan(below) : items.first(below)); });
    }
  }
  hwy::VQSort(items.data(), items.size(), hwy::SortAscending());
}

// Sorts through items that `pack(index)` makes and `unpack(item, index)` takes apart.
template <class Pack, class Unpack>
void sort_packed(size_t count, Pack pack, Unpack unpack) {
  Vector<decltype(pack(0))> items(count);
  for (size_t i = 0; i < count; ++i) items[i] = pack(i);
  sort_in_parallel(std::span(items));
  for (size_t i = 0; i < count; ++i) unpack(items[i], i);
}

void insertion_sort(std::span<int64_t> keys, std::span<Row> rows) {
  for (size_t i = 1; i < keys.size(); ++i) {
    for (size_t j = i; j > 0 && keys[j] < keys[j - 1]; --j) {
      std::swap(keys[j], keys[j - 1]);
      std::swap(rows[j], rows[j - 1]);
    }
  }
}

}  // namespace

Grouping group_rows(std::span<const Row> groups, size_t group_count) {
  // Each block of rows has its own counters, so that blocks can run in parallel.
  const size_t blocks = std::clamp<size_t>(groups.size() / std::max(kParallelRows, 8 * group_count), 1, thread_count());
  std::vector<Vector<Row>> places(blocks);
  const auto for_each_row = [&](auto visit) {
    parallel_for(blocks, [&](size_t block) {
      Row* const place = places[block].data();
      const size_t end = groups.size() * (block + 1) / blocks;
      for (size_t row = groups.size() * block / blocks; row < end; ++row) visit(place[groups[row]], row);
    });
  };

  for (auto& counts : places) counts.assign(group_count, 0);
  for_each_row([](Row& count, size_t /*row*/) { ++count; });

  Grouping grouping{.rows = Vector<Row>(groups.size()), .starts = Vector<Row>(group_count + 1)};
  Row total = 0;
  for (size_t group = 0; group < group_count; ++group) {
    grouping.starts[group] = total;
    for (auto& place : places) total += std::exchange(place[group], total);
  }
  grouping.starts.back() = total;

  for_each_row([rows = grouping.rows.data()](Row& place, size_t row) { rows[place++] = static_cast<Row>(row); });
  return grouping;
}

Vector<Row> invert(std::span<const Row> order) {
  Vector<Row> inverse(order.size());
  for (Row place = 0; place < order.size(); ++place) inverse[order[place]] = place;
  return inverse;
}

void sort(std::span<int64_t> keys) {
  if (!std::ranges::is_sorted(keys)) sort_in_parallel(keys);
}

void sort_by_key(std::span<int64_t> keys, std::span<Row> rows) {
  if (keys.size() <= kInsertionRows) return insertion_sort(keys, rows);
  if (std::ranges::is_sorted(keys)) return;

  const auto [least, greatest] = std::ranges::minmax(keys);
  const auto base = static_cast<uint64_t>(least);
  const int row_bits = std::bit_width(std::ranges::max(rows));
  if (std::bit_width(greatest - base) + row_bits <= 64) {
    return sort_packed(
        keys.size(), [&](size_t i) -> uint64_t { return (keys[i] - base) << row_bits | rows[i]; },
        [&](uint64_t item, size_t i) {
          keys[i] = static_cast<int64_t>((item >> row_bits) + base);
          rows[i] = static_cast<Row>(item & ((uint64_t{1} << row_bits) - 1));
        });
  }
  sort_packed(
      keys.size(), [&](size_t i) { return hwy::K64V64{.value = rows[i], .key = keys[i] - base}; },
      [&](hwy::K64V64 item, size_t i) {
        keys[i] = static_cast<int64_t>(item.key + base);
        rows[i] = static_cast<Row>(item.value);
      });
}

}  // namespace tilesaw
