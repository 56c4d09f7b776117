#pragma once

#include <vector>

#include "time/instant.h"

namespace tilesaw::tilesql {

// How far a topic's partitions have come in event time. One event with a wild date must not make all that follow it
// late, so a partition's newest counts only at its end, and until then its last.
class PartitionWatermarks {
 public:
  explicit PartitionWatermarks(size_t partitions) : newest(partitions, kDistantPast), last(partitions, kDistantPast) {}

  // A time after `plausible` counts only while it is the last.
  void note(int partition, Instant time, Instant plausible = kDistantFuture) {
    last[partition] = time;
    if (time <= plausible) newest[partition] = std::max(newest[partition], time);
  }

  void append(const PartitionWatermarks& later) {
    for (size_t partition = 0; partition < newest.size(); ++partition) {
      newest[partition] = std::max(newest[partition], later.newest[partition]);
      if (later.has_events(partition)) last[partition] = later.last[partition];
    }
  }

  bool has_events(size_t partition) const { return last[partition] != kDistantPast; }

  // The least among the partitions that are not quiet or, if all are, the greatest.
  Instant of_topic(const std::vector<bool>& is_at_end, const std::vector<bool>& is_quiet) const {
    Instant least = kDistantFuture;
    Instant greatest = kDistantPast;
    for (size_t partition = 0; partition < newest.size(); ++partition) {
      const Instant own = std::max(last[partition], is_at_end[partition] ? newest[partition] : kDistantPast);
      greatest = std::max(greatest, own);
      if (!is_quiet[partition]) least = std::min(least, own);
    }
    return std::min(least, greatest);
  }

  std::vector<Instant> newest;
  std::vector<Instant> last;
};

}  // namespace tilesaw::tilesql
