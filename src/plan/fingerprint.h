#pragma once

#include "plan/plan.h"

namespace tilesaw {

// A hash of all that gives stored state its meaning, and of nothing else. Stores keep these, so they never change.
using Fingerprint = uint64_t;

// Which events a source has, and when. Its path is compared apart, as there are two ways to spell one.
Fingerprint fingerprint_source(const SourceDefinition& source);

// A view's keys, and those with its `where`.
Fingerprint fingerprint_keys(const View& view);
Fingerprint fingerprint_view(const View& view);

// Within a view: a feature's tiles for each of its windows, which other features may share, and its finished values.
std::vector<Fingerprint> fingerprint_tiles(const View& view, const Feature& feature);
Fingerprint fingerprint_values(const View& view, const Feature& feature);

}  // namespace tilesaw
