#include "tiling/layout.h"

#include <set>

namespace tilesaw {
namespace {

// Numbers keys as they first appear, and then calls `add`.
template <class Key>
size_t number_in(std::map<Key, size_t>& numbers, const Key& key, size_t next, auto add) {
  const auto [entry, is_new] = numbers.try_emplace(key, next);
  if (is_new) add();
  return entry->second;
}

}  // namespace

Layout::Layout(const View& view) : view(view) {
  std::map<std::pair<Slot::Holds, size_t>, size_t> slot_numbers;
  const auto slot_for = [&](const Slot& slot) {
    return number_in(slot_numbers, {slot.holds, slot.input}, slots.size(), [&] { slots.push_back(slot); });
  };
  const auto define_lane = [&](const Feature& feature) {
    const Operation& operation = feature.operation;
    Lane::Definition lane{.operation = &operation};
    const auto holds = operation.lists == Lists::kWhole ? Slot::Holds::kInput : Slot::Holds::kElements;
    if (feature.input) lane.value = slot_for({holds, *feature.input, operation.input.arrow});
    if (feature.bucket) lane.bucket = slot_for({.input = *feature.bucket});
    if (view.source.sequence && operation.info().is_positional()) lane.sequence = slot_for({Slot::Holds::kSequence});
    lanes.push_back(Lane::create(lane));
  };

  std::map<decltype(view.features[0].state()), size_t> lane_numbers;
  std::map<Bounds, size_t> track_numbers;
  std::map<std::pair<size_t, size_t>, size_t> column_numbers;
  std::set<Bound> grids;
  for (const Feature& feature : view.features) {
    const size_t lane = number_in(lane_numbers, feature.state(), lanes.size(), [&] { define_lane(feature); });
    std::vector<Place>& windows = places.emplace_back();
    for (const Window& window : feature.definition->windows) {
      const Bounds bounds = window.bounds();
      const size_t track = number_in(track_numbers, bounds, tracks.size(), [&] { tracks.push_back({bounds}); });
      std::vector<size_t>& columns = tracks[track].lanes;
      const size_t column = number_in(column_numbers, {track, lane}, columns.size(), [&] { columns.push_back(lane); });
      windows.push_back({.lane = lane, .track = track, .column = column});
      if (bounds.start && window.kind != WindowKind::kSliding) {
        grids.insert({.grid = bounds.start->grid, .shift = bounds.start->shift});
      }
    }
  }
  hops.assign(grids.begin(), grids.end());
}

}  // namespace tilesaw
