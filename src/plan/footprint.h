#pragma once

#include "plan/plan.h"

namespace tilesaw {

// An estimate of a feature's state for a key with events in every hop.
struct Footprint {
  size_t bytes = 0;                   // Beyond those of earlier features.
  std::string grows_with;             // Set if there is no bound. Then `bytes` is 0.
  std::optional<size_t> shares_with;  // An earlier feature whose tiles cover this one's.
};

// For these features of the view, in order.
std::vector<Footprint> footprints(const View& view, std::span<const size_t> features);

}  // namespace tilesaw
