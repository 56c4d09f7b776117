#pragma once

#include <cstdint>
#include <span>

#include "base/memory.h"

namespace tilesaw {

// Rows ordered by group. Group `g` is `rows[starts[g]]` up to `rows[starts[g + 1]]`.
struct Grouping {
  Vector<Row> rows;
  Vector<Row> starts;

  size_t group_count() const { return starts.size() - 1; }
  std::span<const Row> group(size_t index) const {
    return std::span(rows).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

// A stable counting sort. Each of `groups` is below `group_count`.
Grouping group_rows(std::span<const Row> groups, size_t group_count);

// The permutation that undoes `order`.
Vector<Row> invert(std::span<const Row> order);

// Both sorts use vector instructions, and all threads if there is much to sort.
void sort(std::span<int64_t> keys);
// Moves `rows` along with their keys. Ties come out in any order.
void sort_by_key(std::span<int64_t> keys, std::span<Row> rows);

}  // namespace tilesaw
