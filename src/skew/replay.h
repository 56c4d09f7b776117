#pragma once

#include "offline/progress.h"
#include "online/manifest.h"
#include "skew/served.h"

namespace tilesaw {

// Backfills of the keys and times of some served vectors.
struct Replay {
  // What may have become of a source's events since the vectors were served.
  struct Evidence {
    // When the history that stood in for the compactions last changed. kDistantFuture if that cannot be told.
    Instant changed_at = kDistantPast;
    Instant history_until = kDistantPast;
    std::map<Instant, size_t> events_before;  // How many history has before each of the vectors' cutoffs.
  };

  // The service's features, from the events that the server had.
  std::shared_ptr<arrow::Table> as_served;
  // The same by event time alone, from all of history and then the log. Null if that fails, and then why.
  std::shared_ptr<arrow::Table> plain;
  std::string plain_failure;

  std::map<size_t, Evidence> evidence;  // By source.
};

// Where history takes over from the log, for a vector that had this cutoff.
Instant history_until(const SourceDefinition& source, Instant cutoff, const Manifest& current);

// Some vector's features cannot be computed, as when a sum overflows.
class Incomputable : public DataError {
  using DataError::DataError;
};

// All the vectors have the same `history_until`. Throws TryAgain if the log has been trimmed since `current`.
Replay replay(Plan& plan, const Service& service, const arrow::Table& vectors, const Store& store,
              const Manifest& current, size_t memory_limit, Progress& progress);

}  // namespace tilesaw
