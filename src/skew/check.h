#pragma once

#include "offline/progress.h"
#include "plan/definitions.h"
#include "skew/findings.h"
#include "store/store.h"

namespace tilesaw {

struct CheckRequest {
  std::string log;      // Empty for the default.
  std::string service;  // Empty for all.
  // Of when the vectors were served.
  Instant since = kDistantPast;
  Instant until = kDistantFuture;
  double threshold = 0;
  size_t memory_limit = 0;
};

// A time, or a span back from now such as 1d. Throws DefinitionError, which calls the setting `what`.
Instant parse_instant_or_age(const std::string& text, std::string_view what);

// Backfills the keys and times of the served vectors, to the positions that each saw, and compares.
// Throws DataError if there is nothing to compare.
Findings check_served(const Definitions& definitions, const Store& store, const CheckRequest& request,
                      Progress& progress);

}  // namespace tilesaw
