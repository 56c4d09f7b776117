#pragma once

#include "plan/definitions.h"
#include "read/dataset.h"

namespace tilesaw {

// A source's history, opened.
struct Source {
  // A column that a log adds, and that takes the place of the `timestamp` one as the events' times.
  static constexpr const char* kExactTime = "__tilesaw_time";

  // Without history, the schema is that of `columns` and there are no rows.
  static Source open(const Definitions& definitions, size_t index, bool infer_from_all);

  // A file of more events, read with this source's settings and types.
  Dataset open_events(const Definitions& definitions, const Location& location, bool infer_from_all) const;

  const SourceDefinition& definition;
  Dataset data;
  TimeReader time_reader;
  size_t time = 0;
  std::optional<size_t> id;
  std::optional<size_t> sequence;
  std::optional<size_t> arrival;

  // For messages: "source 'payments' (data/payments.csv)".
  std::string subject() const;
};

// Runs `job(infer_from_all)`, and again with the types of whole files if those of their starts prove wrong.
template <class Job>
auto with_inferred_types(Job job) {
  try {
    return job(false);
  } catch (const SampleMisled&) {
    return job(true);
  }
}

}  // namespace tilesaw
