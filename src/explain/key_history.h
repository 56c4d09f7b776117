#pragma once

#include <deque>
#include <mutex>

#include "explain/explanation.h"
#include "offline/progress.h"
#include "plan/events.h"
#include "tiling/layout.h"

namespace tilesaw {

// One key's events in a view's history, as a backfill finds them for a row at one time.
class KeyHistory {
 public:
  // The view and the progress outlive it.
  KeyHistory(const View& view, Instant at, size_t memory_limit, Progress& progress);

  // Reads the source, if the view's leading edge follows its events.
  Instant find_edge() const;

  // Reads the source, and keeps the events within the span. `key` has one row.
  void read(const Column& key, Explanation::Span span);
  // Gives a window within that span its events, up to the limit.
  void list(const Feature& feature, size_t limit, Explanation::Contents& window) const;

 private:
  struct Found {
    Instant time;
    std::optional<uint64_t> id;  // Its hash.
    Instant arrival;
    std::pair<Dataset::Position, Row> place;
    EventRow row;
  };

  void add(const Column& key, Explanation::Span span, const SourceRows& rows, Dataset::Position position);

  Layout layout_;
  Instant at_;
  size_t batch_rows_;
  Progress& progress_;
  std::mutex mutex_;
  std::deque<EventBuffer> buffers_;  // Of the rows.
  Vector<Found> events_;
};

}  // namespace tilesaw
