#pragma once

#include "offline/progress.h"
#include "offline/spine_output.h"
#include "online/engine.h"

namespace tilesaw {

struct SpineRead {
  size_t rows = 0;
  // How many values were unavailable, by feature and reason.
  std::map<std::pair<std::string, std::string>, size_t> unavailable;
};

// Writes a spine's rows with the features that the store gives at each one's time.
SpineRead read_spine(const Definitions& definitions, const std::shared_ptr<Store>& store, const std::string& service,
                     SpineOptions options, std::optional<LeadingEdge::Kind> edge, const SpineOutput& output,
                     size_t memory_limit, Progress& progress);

}  // namespace tilesaw
