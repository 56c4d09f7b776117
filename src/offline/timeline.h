#pragma once

#include "offline/history.h"
#include "sweep/sweep.h"

namespace tilesaw {

// One partition's events and spine rows, each sorted by key and then by time.
class Timeline {
 public:
  struct Queries {
    Column key;
    Vector<Instant> edges;
    Vector<Word> addresses;
  };

  // Throws DataError for conflicting duplicates.
  Timeline(const ViewHistory& history, ViewHistory::Partition events, Queries queries);

  size_t query_count() const { return edges_.size(); }
  std::span<const Word> addresses() const { return addresses_; }
  size_t duplicates() const { return duplicates_; }
  size_t queries_with_unknown_keys() const;

  // For each query, the first of its key's events that is not before the bound; without one, the key's first event.
  Vector<Row> positions(std::optional<Bound> bound) const;

  Events events(const Feature& feature) const;

 private:
  Vector<Row> starts_;  // Of each key's events, and the end of the last.
  Vector<Instant> times_;
  std::vector<Events::Shared> inputs_;
  Events::Shared moments_;
  size_t duplicates_ = 0;

  Vector<Row> query_keys_;
  Vector<Instant> edges_;
  Vector<Word> addresses_;
};

}  // namespace tilesaw
