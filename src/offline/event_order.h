#pragma once

#include "base/sort.h"
#include "offline/history.h"

namespace tilesaw {

// A partition's rows, by key and then by time.
struct EventOrder {
  // `keys` numbers each row's key. Those from `key_count` on are dropped.
  EventOrder(std::span<const Row> keys, size_t key_count, Vector<Instant> unsorted_times);

  // Leaves out repeated ids and rows that failed `where`, and counts the former. Throws DataError for a conflict.
  // If there are arrivals, the copy that stays is given the earliest.
  size_t drop_duplicates(const ViewHistory& history, ViewHistory::Identity identity, std::span<Instant> arrivals = {});

  // Orders ties by their sequence, and numbers the events so that only those that still tie are equal.
  Vector<Word> order_ties(const std::optional<Column>& sequence);

  // Whether nothing has moved or gone, as for one key whose rows came in order.
  bool is_identity(size_t rows) const { return by_key.rows.size() == rows && std::ranges::is_sorted(by_key.rows); }

  Grouping by_key;
  Vector<Instant> times;  // Of `by_key.rows`.

 private:
  template <class Visit>
  void for_each_tie(Visit visit);
};

}  // namespace tilesaw
