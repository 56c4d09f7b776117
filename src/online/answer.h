#pragma once

#include "plan/plan.h"
#include "text/format.h"

namespace tilesaw {

// A place between two of a log's events.
struct LogMark {
  uint64_t entry = 0;
  uint64_t row = 0;  // Duplicates do not count.

  auto operator<=>(const LogMark&) const = default;
};

// A service's features for some rows.
struct Answer {
  static constexpr const char* kUnavailableColumn = "__unavailable";

  struct Unavailable {
    Row row;
    Row feature;
    Row reason;

    auto operator<=>(const Unavailable&) const = default;
  };
  struct CaughtUp {
    std::string_view source;
    std::optional<Instant> newest;
    LogMark applied;
  };

  // Each feature can be taken once.
  Array take_feature(size_t index);
  std::vector<Array> take_features();
  // The formatter lasts as long as the answer.
  Formatter take_as_json(size_t index, JsonStyle style = {});
  // The features and then, if any is unavailable, a list for each row of those with their reasons.
  std::shared_ptr<arrow::RecordBatch> take_batch();

  const Schema* schema = nullptr;  // The views' features, then the derived ones.
  std::shared_ptr<arrow::Schema> arrow_schema;
  size_t rows = 0;
  Instant at = 0;
  std::vector<Array> inputs;  // In the types of the service. Null for one that has no type.
  std::vector<Column> columns;
  std::vector<Array> derived;

  std::vector<Unavailable> unavailable;  // By row and then by feature. Each is null.
  std::vector<std::string> reasons;
  std::vector<Vector<Flag>> is_known;  // For each of the service's views, whether it has state for each row's key.
  std::vector<CaughtUp> caught_up;
  // If it is given the rows, each gets the first leading edge at which its values may change without another event.
  Vector<Instant> changes;
  size_t stored_bytes = 0;  // Of the keys' compacted records.
};

}  // namespace tilesaw
