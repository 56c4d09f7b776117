#pragma once

#include "sweep/holes.h"
#include "time/instant.h"

namespace tilesaw {

// One key's events by time, and its queries by edge. The latter know no less as they go.
struct KeyTimeline {
  Row first_event;
  std::span<const Instant> times;
  std::span<const Instant> arrivals;

  Row first_query;
  std::span<const Instant> edges;
  std::span<const Instant> known;
};

// Appends the events that some query's edge has passed before they arrive.
void find_holes(const KeyTimeline& key, Vector<Hole>& holes);

}  // namespace tilesaw
