#include "offline/event_order.h"

#include <numeric>

#include "base/parallel.h"

namespace tilesaw {
namespace {

// Orders rows by their value in a column, nulls first.
struct ByValue {
  const Column& column;

  bool operator()(Row a, Row b) const {
    if (column.is_valid(a) != column.is_valid(b)) return column.is_valid(b);
    return column.visit([&](auto values) { return values[a] < values[b]; });
  }
};

}  // namespace

EventOrder::EventOrder(std::span<const Row> keys, size_t key_count, Vector<Instant> unsorted_times)
    : by_key(group_rows(keys, key_count + 1)), times(std::move(unsorted_times)) {
  by_key.starts.pop_back();
  by_key.rows.resize(by_key.starts.back());
  if (!is_identity(times.size())) times = take(times, by_key.rows);
  // Each block of rows takes the keys that begin in it.
  parallel_blocks(times.size(), [&](size_t begin, size_t end) {
    for (auto start = std::ranges::lower_bound(by_key.starts, begin); *start < end; ++start) {
      const size_t count = start[1] - start[0];
      if (count > 1) {
        sort_by_key(std::span(times).subspan(*start, count), std::span(by_key.rows).subspan(*start, count));
      }
    }
  });
}

// Calls `visit(first, rows)` for each run of several events with one key and time.
template <class Visit>
void EventOrder::for_each_tie(Visit visit) {
  for (size_t key = 0; key < by_key.group_count(); ++key) {
    const Row stop = by_key.starts[key + 1];
    for (Row begin = by_key.starts[key], end = begin; begin < stop; begin = end) {
      while (end < stop && times[end] == times[begin]) ++end;
      if (end - begin > 1) visit(begin, std::span(by_key.rows).subspan(begin, end - begin));
    }
  }
}

size_t EventOrder::drop_duplicates(const ViewHistory& history, ViewHistory::Identity identity,
                                   std::span<Instant> arrivals) {
  auto& [ids, contents, passed, addresses] = identity;
  const ByValue by_id{ids};
  size_t duplicates = 0;
  for_each_tie([&](Row /*first*/, std::span<Row> rows) {
    std::ranges::sort(rows);
    std::ranges::stable_sort(rows, by_id);
    for (size_t i = 1, original = 0; i < rows.size(); ++i) {
      const Row earlier = rows[i - 1];
      const Row row = rows[i];
      if (!ids.is_valid(row) || by_id(earlier, row)) {
        original = i;
        continue;
      }
      if (contents[earlier] != contents[row]) {
        history.refuse_conflict(take(ids, std::span(&row, 1)), addresses[earlier], addresses[row]);
      }
      duplicates += std::exchange(passed[row], 0);
      if (!arrivals.empty()) arrivals[rows[original]] = std::min(arrivals[rows[original]], arrivals[row]);
    }
  });

  Row kept = 0;
  for (size_t key = 0; key < by_key.group_count(); ++key) {
    for (Row event = std::exchange(by_key.starts[key], kept); event < by_key.starts[key + 1]; ++event) {
      times[kept] = times[event];
      by_key.rows[kept] = by_key.rows[event];
      kept += passed[by_key.rows[event]];
    }
  }
  by_key.starts.back() = kept;
  by_key.rows.resize(kept);
  times.resize(kept);
  return duplicates;
}

Vector<Word> EventOrder::order_ties(const std::optional<Column>& sequence) {
  Vector<Word> moments(times.size());
  std::ranges::iota(moments, 0);
  for_each_tie([&](Row first, std::span<Row> rows) {
    if (sequence) std::ranges::sort(rows, ByValue{*sequence});
    for (size_t i = 1; i < rows.size(); ++i) {
      if (!sequence || !ByValue{*sequence}(rows[i - 1], rows[i])) moments[first + i] = moments[first + i - 1];
    }
  });
  return moments;
}

}  // namespace tilesaw
