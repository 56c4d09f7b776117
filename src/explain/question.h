#pragma once

#include "offline/progress.h"
#include "online/epoch.h"

namespace tilesaw {

// What to explain.
struct Question {
  static constexpr size_t kUsualLimit = 20;
  // Over all windows, too.
  static constexpr size_t kLargestLimit = 10'000;

  std::string service;  // May be empty if there is only one.
  std::string feature;
  // Gives one row. It need have only the keys and request inputs that the feature uses.
  std::function<GivenRows(const ServiceReader&)> inputs;
  Epoch::When when;
  size_t limit = kUsualLimit;  // Of the tiles that are listed for each window, and of the events.
};

// From the body of POST /v1/explain. Throws DataError or DefinitionError.
Question parse_question(std::string service, std::string_view json);

// Runs `job(memory_limit, progress)`.
using RunJob = std::function<void(const std::function<void(size_t, Progress&)>&)>;

}  // namespace tilesaw
