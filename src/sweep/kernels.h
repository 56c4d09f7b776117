#pragma once

#include "sweep/holes.h"
#include "value/numbering.h"

namespace tilesaw {

// The sweeps behind Sweep::create. They take events without nulls, whose lists are whole or already taken apart.
std::unique_ptr<Sweep> sweep_clean_events(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_groups(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_sums(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_extremes(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_leading(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_leading_with_holes(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_frequencies(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_hyperloglog(const Operation& operation, const Events& events);
std::unique_ptr<Sweep> sweep_quantiles(const Operation& operation, const Events& events);

Column count_distinct(const Numbering& values, Ranges ranges);

// Sets a flag for each range that has events. Returns the most that any has.
Row mark_filled(Ranges ranges, Flag* flags);

template <class Add, class Remove, class Emit>
void slide_whole_ranges(Ranges ranges, Add add, Remove remove, Emit emit) {
  Row begin = 0;
  Row end = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    for (const Row stop = std::min(ranges.begin[i], end); begin < stop; ++begin) remove(begin);
    begin = ranges.begin[i];
    end = std::max(end, begin);
    for (const Row stop = ranges.end[i]; end < stop; ++end) add(end);
    emit(i);
  }
}

// Moves a window through the ranges: each event is added and removed at most once, and `emit(i)` is called for each
// range when the window holds just its events. Where there are holes, events are added out of order.
template <class Add, class Remove, class Emit>
void slide(Ranges ranges, Add add, Remove remove, Emit emit) {
  if (!ranges.holes) return slide_whole_ranges(ranges, add, remove, emit);
  const Grouping& fillings = ranges.holes->fillings();
  const Row* const settled = ranges.holes->settled().data();
  size_t window = 0;
  const auto fill_and_emit = [&](size_t i) {
    for (const Row event : fillings.group(i)) {
      if (event >= ranges.begin[i] && event < ranges.end[i]) add(event);
    }
    emit(window++);
  };
  slide_whole_ranges(
      ranges, [&](Row event) { settled[event] > window ? void() : void(add(event)); },
      [&](Row event) { settled[event] > window ? void() : void(remove(event)); }, fill_and_emit);
}

}  // namespace tilesaw
