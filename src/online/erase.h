#pragma once

#include "online/compact.h"

namespace tilesaw {

struct Erased {
  static constexpr size_t kMostKeys = 1'000'000;

  struct Source {
    std::string name;
    size_t logged = 0;      // The keys' events that left its log.
    size_t in_history = 0;  // Those that its history still has, as far as this process reads it.
  };

  std::vector<Source> sources;
};

// Takes the events of these keys out of the store's logs and tiles, and has later compactions leave them out of
// history. Each row is a key, whose columns are some or all of a view's. If it throws, running it again finishes the
// work. Of the options it takes `force` and `reuse`. docs/erasing.md has the rules.
Erased erase(const Definitions& definitions, const std::shared_ptr<Store>& store, const GivenRows& keys,
             const CompactOptions& options, size_t memory_limit, Progress& progress, const OpenPass& elsewhere = {});

}  // namespace tilesaw
