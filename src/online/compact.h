#pragma once

#include "offline/progress.h"
#include "online/cutoff.h"

namespace tilesaw {

struct Compacted {
  struct Source {
    std::string name;
    size_t events = 0;
    size_t left_to_stream = 0;      // Those of them from the cutoff on.
    std::optional<Instant> cutoff;  // None if there are no events to have one.
    Instant horizon = 0;
  };
  struct View {
    std::string name;
    size_t keys = 0;
  };

  std::vector<Source> sources;
  std::vector<View> views;
};

// Builds a generation from the sources' history, and swaps it in. If it throws, the store is as it was.
Compacted compact(const Definitions& definitions, const std::shared_ptr<Store>& store, const CompactOptions& options,
                  size_t memory_limit, Progress& progress);

}  // namespace tilesaw
