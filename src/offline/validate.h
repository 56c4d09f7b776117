#pragma once

#include "offline/progress.h"
#include "plan/definitions.h"

namespace tilesaw {

struct Validation {
  struct Feature {
    std::string name;
    std::string type;
    // The tiles that cover the window of a key with events in every hop. None for a derived feature.
    std::optional<size_t> bytes_per_key;
    // If the state is unbounded, what it grows with. Then the bytes are not counted.
    std::string grows_with;
    // An earlier feature whose tiles serve this one too.
    std::string shares_with;
  };
  struct Service {
    std::string name;
    std::vector<Feature> features;
  };

  std::vector<Summary::SourceRows> sources;
  std::vector<Service> services;
};

// Checks the definitions against every row of their sources, as a backfill would.
Validation validate(const Definitions& definitions, Progress& progress);

}  // namespace tilesaw
