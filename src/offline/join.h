#pragma once

#include "offline/history.h"

namespace tilesaw {

// Computes one view's features for every spine row. The rows go out to the partitions of their keys, and their
// features come back to the spine's chunks.
class Join {
 public:
  Join(const JoinDefinition& definition, const ViewHistory& history, const Watermarks* watermarks);

  const View& view() const { return history_.view(); }

  // Thread-safe. `chunk` numbers the spine's chunks from 0, in any order.
  void add_rows(Column keys, std::span<const Instant> times, size_t chunk, Dataset::Position position);

  // Call once, after all rows have been added.
  void run(size_t chunks, Progress& progress);

  // Appends the chunk's features. Thread-safe.
  void collect(size_t chunk, std::vector<Array>& columns) const;

  Summary::Matches matches() const {
    return {.view = definition_.alias, .null_keys = null_keys_, .unknown_keys = unknown_keys_};
  }
  size_t duplicates() const { return duplicates_; }
  size_t spilled_bytes() const { return spilled_bytes_; }

 private:
  void sweep_partition(size_t partition, bool use_all_threads);
  void answer_null_keys();
  // An address is a chunk's number in its high half, and a row of that chunk in its low half.
  void deliver(std::span<const Word> addresses, std::vector<Column> features);

  const JoinDefinition& definition_;
  const ViewHistory& history_;
  const Watermarks* watermarks_;
  std::vector<const Feature*> features_;
  std::vector<Form> result_forms_;
  std::optional<Shuffle> queries_;  // The last destination is for null keys.
  std::optional<Shuffle> results_;
  size_t null_keys_ = 0;
  size_t spilled_bytes_ = 0;
  std::atomic<size_t> unknown_keys_ = 0;
  std::atomic<size_t> duplicates_ = 0;
};

}  // namespace tilesaw
