#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "base/memory.h"
#include "time/instant.h"

namespace tilesaw {

// The event times of a source, for views whose leading edge follows them.
class Watermarks {
 public:
  // Thread-safe. All the times come with arrivals, or none.
  void add(std::span<const Instant> times, const std::optional<Vector<Instant>>& arrivals = std::nullopt);
  // Call between adding and asking.
  void seal();

  // The greatest event time that is not after `time`, among the events that had arrived by `known`.
  std::optional<Instant> at(Instant time, Instant known) const;

 private:
  // Ascending values, and the first of each stretch of them, so that most of a search stays in the cache.
  struct Sorted {
    void index();
    size_t count_up_to(Instant value) const;

    Vector<Instant> values;
    Vector<Instant> firsts;
  };

  std::mutex mutex_;
  Sorted times_;
  Vector<Instant> arrivals_;
  Sorted earliest_;  // For each time, the earliest arrival from there on.
};

}  // namespace tilesaw
