#pragma once

#include <mutex>

#include "base/sort.h"
#include "sweep/sweep.h"

namespace tilesaw {

// An event that is yet to arrive: the windows before `until` lack it. That is at most their number.
struct Hole {
  Row event;
  Row until;
};

// What some windows lack of their ranges. Thread-safe.
class Holes {
 public:
  // The list is by event. No range reaches past `events`.
  Holes(Vector<Hole> list, size_t windows, size_t events)
      : list_(std::move(list)), windows_(windows), events_(events) {}

  std::span<const Hole> list() const { return list_; }
  // For each window, the events that arrive just before it.
  const Grouping& fillings() const;
  // For each event, the first window that had it before its own fillings. That is 0 unless it is a hole.
  std::span<const Row> settled() const;

 private:
  Vector<Hole> list_;
  size_t windows_;
  size_t events_;
  mutable std::once_flag fillings_once_;
  mutable Grouping fillings_;
  mutable std::once_flag settled_once_;
  mutable Vector<Row> settled_;
};

// For each window, the sum of `weight(event)` over the events of its range that it lacks.
template <class Total, class Weight>
Vector<Total> total_absent(Ranges ranges, Weight weight) {
  Vector<Total> totals(ranges.size() + 1, 0);
  Row entered = 0;  // The first window whose range reaches the event, and the first that has passed it.
  Row left = 0;
  for (const auto [event, until] : ranges.holes->list()) {
    while (entered < ranges.size() && ranges.end[entered] <= event) ++entered;
    while (left < ranges.size() && ranges.begin[left] <= event) ++left;
    totals[entered] += weight(event);
    totals[std::max(entered, std::min(left, until))] -= weight(event);
  }
  totals.pop_back();
  for (size_t i = 1; i < totals.size(); ++i) totals[i] += totals[i - 1];
  return totals;
}

// Gives ranges the holes that it keeps, and counts what that leaves of each. The ranges outlive it.
class RangesWithHoles {
 public:
  RangesWithHoles(Ranges whole, std::shared_ptr<const Holes> holes);
  // There is at least one range.
  RangesWithHoles(Ranges whole, Vector<Hole> holes)
      : RangesWithHoles(whole, std::make_shared<Holes>(std::move(holes), whole.size(), whole.end.back())) {}

  Ranges ranges() const { return {.begin = whole_.begin, .end = whole_.end, .holes = holes_.get(), .sizes = sizes_}; }

 private:
  Ranges whole_;
  std::shared_ptr<const Holes> holes_;
  Vector<Row> sizes_;
};

}  // namespace tilesaw
