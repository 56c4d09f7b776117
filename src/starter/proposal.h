#pragma once

#include "starter/time_column.h"

namespace tilesaw {

// What the user has settled. The rest is chosen.
struct StarterOptions {
  std::string timestamp;
  std::vector<std::string> keys;  // Each gets a view.
  TimeSettings time;
  std::string decimal_separator;
};

// Features that suit some data. Columns are positions in the sample.
struct Proposal {
  // Throws DefinitionError or DataError.
  static Proposal make(const Sample& sample, const StarterOptions& options);

  struct Aggregation {
    size_t column;
    const char* operation;
  };
  struct View {
    std::optional<size_t> key;
    std::vector<Aggregation> aggregations;  // Besides a count of the rows.
  };

  TimeColumn time;
  std::vector<std::string> windows;  // Ascending.
  std::vector<View> views;
  std::set<size_t> quoted_numbers;  // Columns of text that are to be read as numbers.
  std::vector<std::string> doubts;  // Why columns that look like numbers were passed over.
};

}  // namespace tilesaw
