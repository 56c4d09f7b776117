#pragma once

#include <span>

#include "base/memory.h"
#include "time/window.h"
#include "value/column.h"

namespace tilesaw {

// Sorted times have room for this much, so padding them copies nothing.
inline constexpr size_t kSearchPadding = kHeadroom;

// Event times by key and then ascending, followed by kSearchPadding more values of any kind.
struct SortedTimes {
  const Instant* times;
  const Row* starts;  // Of each key's times, and the end of the last.
};

// Queries by key and then by leading edge.
struct SortedQueries {
  std::span<const Row> keys;
  const Instant* edges;
};

// For each query, finds the first of its key's times that is not before the bound.
void search(SortedTimes events, SortedQueries queries, Bound bound, Row* positions);

}  // namespace tilesaw
