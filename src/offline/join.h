#pragma once

#include "offline/timeline.h"

namespace tilesaw {

// Computes one view's features for every spine row. The rows go out to the partitions of their keys, and their
// features come back to the spine's chunks.
class Join {
 public:
  // `watermarks` is null unless the view's edge follows them. The history is read between `add_rows` and `run`.
  Join(const JoinDefinition& definition, ViewHistory& history, const Watermarks* watermarks);

  const View& view() const { return history_.view(); }

  // Thread-safe. `chunk` numbers the spine's chunks from 0, in any order. If the history has arrivals, those up to
  // `known` count for each row.
  void add_rows(Column keys, std::span<const Instant> times, std::span<const Instant> known, size_t chunk,
                Dataset::Position position);

  // Call once, after all rows have been added. The last join of a view frees its history as it goes.
  void run(size_t chunks, bool is_last_use, Progress& progress);

  // Appends the chunk's features. Thread-safe; once for each chunk.
  void collect(size_t chunk, std::vector<Column>& columns);
  size_t result_bytes(size_t chunk) const { return results_->bytes(chunk); }

  Summary::Matches matches() const {
    return {.view = definition_.alias, .null_keys = null_keys_, .unknown_keys = unknown_keys_};
  }
  size_t duplicates() const { return duplicates_; }
  size_t spilled_bytes() const { return spilled_bytes_; }

 private:
  Timeline::Queries take_queries(size_t partition);
  void sweep_partition(size_t partition, bool is_last_use, bool use_all_threads);
  void sweep(const Timeline& timeline, bool use_all_threads);
  void read_partition(ViewHistory::Partition events, Timeline::Queries queries);
  void answer_null_keys();
  // An address is a chunk's number in its high half, and a row of that chunk in its low half.
  void deliver(std::span<const Word> addresses, std::vector<Column> features);

  const JoinDefinition& definition_;
  ViewHistory& history_;
  const Watermarks* watermarks_;
  std::vector<const Feature*> features_;
  std::vector<Shuffle::Slot> result_slots_;
  std::optional<Shuffle> queries_;  // The last destination is for null keys.
  std::optional<Shuffle> results_;
  size_t null_keys_ = 0;
  size_t spilled_bytes_ = 0;
  std::atomic<size_t> unknown_keys_ = 0;
  std::atomic<size_t> duplicates_ = 0;
};

}  // namespace tilesaw
