#pragma once

#include "offline/timeline.h"

namespace tilesaw {

// The features for a run of a timeline's queries.
struct Evaluated {
  size_t first_query = 0;
  size_t query_count = 0;
  std::vector<Column> features;
};

// Splits the queries into `runs` that are evaluated in parallel. `view` names the features in messages.
std::vector<Evaluated> evaluate(const Timeline& timeline, std::span<const Feature* const> features, size_t runs,
                                std::string_view view);

}  // namespace tilesaw
