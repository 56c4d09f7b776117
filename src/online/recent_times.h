#pragma once

#include <optional>
#include <span>

#include "base/memory.h"
#include "time/instant.h"

namespace tilesaw {

// A source's latest event times, from which its watermark follows at any time that may be read.
class RecentTimes {
 public:
  // `compacted` is the newest time before the cutoff, or the distant past. Without a lookback none is forgotten.
  RecentTimes(Instant compacted, std::optional<Duration> lookback) : times_{compacted}, lookback_(lookback) {}

  // `times` are ascending.
  void add(std::span<const Instant> times);

  // The times from here on are all known.
  Instant first_known() const { return times_.front(); }
  // The greatest event time that is not after `time`.
  std::optional<Instant> watermark(Instant time) const;

 private:
  static constexpr size_t kAlwaysKept = size_t{1} << 16;

  Vector<Instant> times_;  // Ascending.
  std::optional<Duration> lookback_;
  size_t forget_at_ = kAlwaysKept;
};

}  // namespace tilesaw
