#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "time/instant.h"

namespace tilesaw {

// Counts events by the hour. Its answers are exact for times that are whole hours or `cuts`, or that no event of
// their hour reaches.
class Census {
 public:
  explicit Census(std::vector<Instant> cuts) : cuts_(std::move(cuts)) {}

  // Thread-safe.
  void add(std::span<const Instant> times);

  size_t count(Instant from, Instant to) const;
  // Whether in some hour from `from` up to `to` this has fewer events than the other.
  bool falls_short(const Census& other, Instant from, Instant to) const;
  std::optional<Instant> newest_before(Instant time) const;
  // Where the first hour with events from `time` on begins, or `time` itself if that is later.
  std::optional<Instant> first_hour_from(Instant time) const;

 private:
  struct Stretch {
    size_t count = 0;
    Instant newest = kDistantPast;
  };

  std::vector<Instant> cuts_;
  std::mutex mutex_;
  std::map<Instant, Stretch> stretches_;  // By their starts.
};

}  // namespace tilesaw
