#pragma once

#include "online/online_source.h"
#include "tiling/window_trace.h"

namespace tilesaw {

// A view's rule, with the kind that a request may have asked for in place of its own.
inline LeadingEdge edge_rule(const ViewDefinition& view, std::optional<LeadingEdge::Kind> asked) {
  LeadingEdge rule = view.edge;
  if (asked && !view.is_batch_only()) rule.kind = *asked;
  return rule;
}

// How a read comes by one feature of one key.
struct FeatureTrace {
  const OnlineView& state;
  LeadingEdge rule;
  Instant edge;
  // The time is before the cutoff, or the feature is not compacted.
  bool is_left_to_history;
  Instant settled_before = kDistantPast;  // Just past the newest event in the settled tiles.
  std::vector<WindowTrace> windows;       // Empty if no tiles are read.
};

}  // namespace tilesaw
