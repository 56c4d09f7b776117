#pragma once

#include <atomic>
#include <span>

#include "value/column.h"

namespace tilesaw {

// A Bloom filter of the spine's keys, so that events which no row asks about are dropped as they are read. It steps
// aside if it would be large, or turns out to drop little. Adding and sifting are each thread-safe.
class KeyFilter {
 public:
  explicit KeyFilter(size_t expected_keys);

  void add(std::span<const uint64_t> hashes);

  // The rows to keep, or nothing to keep them all.
  std::optional<Vector<Row>> sift(std::span<const uint64_t> hashes);

 private:
  uint64_t& word_for(uint64_t hash) { return words_[(hash & 0xFFFF'FFFF) * words_.size() >> 32]; }

  Vector<uint64_t> words_;  // Empty if there is no filter.
  std::atomic<size_t> tested_ = 0;
  std::atomic<size_t> passed_ = 0;
};

}  // namespace tilesaw
