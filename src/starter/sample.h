#pragma once

#include "read/dataset.h"

namespace tilesaw {

// The first rows of a dataset.
struct Sample {
  // Of these columns. Throws SampleMisled as a scan does.
  static Sample of(const Dataset& data, const std::vector<size_t>& columns);
  // Of all that a source could use. A CSV file's header is found without the help of definitions.
  static Sample open(const Location& location, TextOptions options);

  Schema schema;
  std::vector<Array> columns;  // Plain. Null if not read.
  size_t rows = 0;
  double coverage = 1;  // About what share of all rows these are.
  size_t bytes_of_all = 0;
  std::vector<Origin> origins;  // Of the batches.
  std::vector<size_t> starts;

  // "events.csv, line 7".
  std::string locate(size_t row) const;
};

}  // namespace tilesaw
