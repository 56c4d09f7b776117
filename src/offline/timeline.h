#pragma once

#include "offline/history.h"
#include "sweep/holes.h"

namespace tilesaw {

// One partition's events and spine rows, each sorted by key and then by time.
class Timeline {
 public:
  struct Queries {
    Column key;
    Vector<Instant> edges;
    Vector<Word> addresses;
    Vector<Instant> known;  // If events have arrivals, the latest that count for each query.
  };

  // Throws DataError for conflicting duplicates. A query that knows less than an earlier one of its key is put off.
  Timeline(const ViewHistory& history, ViewHistory::Partition events, Queries queries);

  // For another timeline to answer.
  Queries take_put_off() { return std::move(put_off_); }

  size_t query_count() const { return edges_.size(); }
  std::span<const Word> addresses() const { return addresses_; }
  size_t duplicates() const { return duplicates_; }
  size_t queries_with_unknown_keys() const;

  // For each query, the first of its key's events that is not before the bound; without one, the key's first event.
  Vector<Row> positions(std::optional<Bound> bound) const;

  Events events(const Feature& feature) const;
  // The events that a run of queries may miss, as they have not arrived.
  std::shared_ptr<const Holes> holes(size_t first_query, size_t count) const;

 private:
  void order_queries(const Queries& queries, std::span<const Row> keys, size_t key_count, Vector<Instant> edges);
  void find_late_events(std::span<const Instant> arrivals);

  Vector<Row> starts_;  // Of each key's events, and the end of the last.
  Vector<Instant> times_;
  std::vector<Events::Shared> inputs_;
  Events::Shared moments_;
  size_t duplicates_ = 0;
  Vector<Hole> holes_;

  Vector<Row> query_keys_;
  Vector<Instant> edges_;
  Vector<Word> addresses_;
  Vector<Instant> known_;
  Queries put_off_;
};

}  // namespace tilesaw
