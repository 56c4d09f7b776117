#pragma once

#include "base/sort.h"
#include "sweep/sweep.h"

namespace tilesaw {

// The first of these ascending values that is at least `value`, in a time that grows with its distance from `hint`.
template <class Value>
Row gallop(std::span<const Value> values, size_t hint, auto value) {
  size_t low = std::min(hint, values.size());
  size_t high = low;
  for (size_t step = 1; low > 0 && values[low - 1] >= value; step *= 2) low -= std::min(step, high = low);
  for (size_t step = 1; high < values.size() && values[high] < value; step *= 2) {
    high = std::min(values.size(), (low = high + 1) + step - 1);
  }
  return std::lower_bound(values.begin() + low, values.begin() + high, value) - values.begin();
}

// For each window, the holes that are filled just before it.
Grouping holes_by_filling(Ranges ranges);

// Calls `visit(event, first, end)` for each hole, with the run of windows whose ranges hold the event but lack it.
template <class Visit>
void for_each_absence(Ranges ranges, Visit visit) {
  Row entered = 0;
  Row left = 0;
  for (const Hole hole : ranges.holes) {
    while (entered < ranges.size() && ranges.end[entered] <= hole.event) ++entered;
    while (left < ranges.size() && ranges.begin[left] <= hole.event) ++left;
    visit(hole.event, entered, std::max(entered, std::min(left, hole.until)));
  }
}

// For each window, the sum of `weight(event)` over the events that it lacks.
template <class Total, class Weight>
Vector<Total> total_absent(Ranges ranges, Weight weight) {
  Vector<Total> totals(ranges.size() + 1, 0);
  for_each_absence(ranges, [&](Row event, Row first, Row end) {
    totals[first] += weight(event);
    totals[end] -= weight(event);
  });
  for (size_t i = 1; i < totals.size(); ++i) totals[i] += totals[i - 1];
  return totals;
}

// How many events each window has.
Vector<Row> window_sizes(Ranges ranges);

}  // namespace tilesaw
