#pragma once

#include "plan/plan.h"
#include "tiling/lane.h"

namespace tilesaw {

// How a view's features share tiles: a lane for each state, and a track for each window. The view outlives it.
struct Layout {
  explicit Layout(const View& view);

  struct TrackLayout {
    Bounds bounds;
    std::vector<size_t> lanes;  // The columns of its pieces.
  };
  // Where one window of a feature is.
  struct Place {
    size_t lane;
    size_t track;
    size_t column;
  };

  // The earliest edge at which an event at this time has happened.
  Instant edge_after(Instant time) const { return time + (view.definition.edge.closed == Closed::kLeft); }

  const View& view;
  std::vector<Slot> slots;
  std::vector<std::unique_ptr<Lane>> lanes;
  std::vector<TrackLayout> tracks;
  std::vector<std::vector<Place>> places;  // For each feature and each of its windows.
  std::vector<Bound> hops;                 // One for each grid on which windows start.
};

}  // namespace tilesaw
