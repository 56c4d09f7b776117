#pragma once

#include "online/answer.h"
#include "online/key_records.h"
#include "online/online_source.h"
#include "tiling/finished.h"

namespace tilesaw {

struct FeatureTrace;

// Reads one view's features for a service, and decides which of them the state determines. Thread-safe.
class JoinReader {
 public:
  // Some rows' keys, and what the generation has of them.
  struct Fetched {
    Column column;  // Just one row, if they are all alike.
    Vector<Key> keys;
    KeyRecords records;
  };

  // The source and the generation, which may be null, outlive it.
  JoinReader(const JoinDefinition& definition, const View& view, OnlineSource& source, const Generation* generation);

  const View& view() const { return view_.layout.view; }
  const OnlineSource& source() const { return source_; }

  // Whether the view is compacted, or needs no compaction.
  bool has_state() const { return view_.table || source_.is_all_in_log(); }

  // Lets the head keep these keys, where it keeps only some.
  void want(const Column& keys);

  // `times` has one for each row. Those given to `fetch` differ between rows if those given to `read` do.
  Fetched fetch(const Column& keys, std::span<const Instant> times) const;
  // Appends to the answer's columns. The head must not change meanwhile.
  void read(Fetched& fetched, std::span<const Instant> times, std::optional<LeadingEdge::Kind> edge,
            Answer& answer) const;
  // How `read` comes by one of the join's features, for one row. The head must not change while the result is in use.
  FeatureTrace trace(Fetched& fetched, size_t position, Instant time, std::optional<LeadingEdge::Kind> edge) const;

 private:
  enum class Obstacle : uint8_t { kNone, kBeforeCutoff, kBeforeLookback, kOverdue, kLagging, kLost, kOverflow };
  struct Rows;

  Obstacle find_edge(Instant time, const LeadingEdge& rule, Instant& edge) const;
  // Finds the rows' edges, and the records that serve them.
  Rows place(Fetched& fetched, std::span<const Instant> times, const LeadingEdge& rule) const;
  void read_each(Fetched& fetched, std::span<const Instant> times, const LeadingEdge& rule, Answer& answer) const;
  // These read the rows from `first` on.
  FeatureValues read_values(Rows& rows, size_t first, size_t count) const;
  void find_heads(Rows& rows, size_t first, size_t count) const;
  FeatureValues read_tiles(Rows& rows, size_t first, size_t count) const;
  FeatureValues read_finished(Rows& rows, size_t first, size_t count) const;
  // Makes null the values whose windows may have had lost events, and lists them by column and row.
  std::vector<std::pair<size_t, Row>> drop_lost(const Rows& rows, FeatureValues& values) const;
  void find_changes(const Rows& rows, const KeyRecords& records, std::span<Instant> changes) const;
  // Why one of the join's features cannot be read in any row. Empty if it can.
  std::string_view fault_of(size_t position) const;
  void report(const Column& keys, const Rows& rows, const FeatureValues& values, Answer& answer) const;
  std::string explain(Obstacle obstacle) const;

  const JoinDefinition& definition_;
  const OnlineSource& source_;
  OnlineView& view_;
  const Generation* generation_;
  std::vector<size_t> served_;  // Positions among the join's features. The others are not compacted.
  std::optional<WindowReader> windows_;
  std::vector<finished::Wanted> finished_;
  std::vector<Column> blank_;  // The finished values of a key without events.
};

}  // namespace tilesaw
