#include "offline/timeline.h"

#include <numeric>

#include "base/names.h"
#include "base/parallel.h"
#include "offline/search.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

// As for one key whose rows came in order.
bool is_identity(std::span<const Row> order, size_t rows) {
  return order.size() == rows && std::ranges::is_sorted(order);
}

// Groups rows by key, and sorts each group by time. `times` becomes sorted too. Keys from `key_count` on are dropped.
Grouping sort_rows(std::span<const Row> keys, size_t key_count, Vector<Instant>& times) {
  Grouping grouping = group_rows(keys, key_count + 1);
  grouping.starts.pop_back();
  grouping.rows.resize(grouping.starts.back());
  if (!is_identity(grouping.rows, times.size())) times = take(times, grouping.rows);
  // Each block of rows takes the keys that begin in it.
  parallel_blocks(times.size(), [&](size_t begin, size_t end) {
    for (auto start = std::ranges::lower_bound(grouping.starts, begin); *start < end; ++start) {
      const size_t count = start[1] - start[0];
      if (count > 1) {
        sort_by_key(std::span(times).subspan(*start, count), std::span(grouping.rows).subspan(*start, count));
      }
    }
  });
  return grouping;
}

// Orders rows by their value in a column, nulls first.
struct ByValue {
  const Column& column;

  bool operator()(Row a, Row b) const {
    if (column.is_valid(a) != column.is_valid(b)) return column.is_valid(b);
    return column.visit([&](auto values) { return values[a] < values[b]; });
  }
};

}  // namespace

Timeline::Timeline(const ViewHistory& history, ViewHistory::Partition events, Queries queries)
    : times_(std::move(events.times)), edges_(std::move(queries.edges)) {
  const size_t loaded = times_.size();
  {
    // Events of keys that no query has are dropped, unless they must be checked for conflicts.
    const JointNumbering keys = number_jointly(queries.key, std::exchange(events.key, {}), events.identity.has_value());
    const Vector<Row> order = sort_rows(keys.first, keys.count, edges_).rows;
    query_keys_ = take(keys.first, order);
    addresses_ = take(queries.addresses, order);
    events_ = sort_rows(keys.second, keys.count, times_);
  }
  if (events.identity) drop_duplicates(history, std::move(*events.identity));
  const auto is_positional = [](const Feature& feature) { return feature.operation.info().is_positional(); };
  if (std::ranges::any_of(history.view().features, is_positional)) order_ties(events.sequence);

  times_.resize(times_.size() + kSearchPadding, 0);
  const Vector<Row> order = std::move(events_.rows);
  const bool in_order = is_identity(order, loaded);
  for (Column& input : events.inputs) {
    inputs_.push_back(std::make_shared<Column>(in_order ? std::move(input) : take(std::exchange(input, {}), order)));
  }
}

// Calls `visit(first, rows)` for each run of several events with one key and time.
template <class Visit>
void Timeline::for_each_tie(Visit visit) {
  for (size_t key = 0; key < events_.group_count(); ++key) {
    const Row stop = events_.starts[key + 1];
    for (Row begin = events_.starts[key], end = begin; begin < stop; begin = end) {
      while (end < stop && times_[end] == times_[begin]) ++end;
      if (end - begin > 1) visit(begin, std::span(events_.rows).subspan(begin, end - begin));
    }
  }
}

void Timeline::drop_duplicates(const ViewHistory& history, ViewHistory::Identity identity) {
  auto& [ids, contents, passed, addresses] = identity;
  const ByValue by_id{ids};
  for_each_tie([&](Row /*first*/, std::span<Row> rows) {
    std::ranges::sort(rows);
    std::ranges::stable_sort(rows, by_id);
    for (size_t i = 1; i < rows.size(); ++i) {
      const Row earlier = rows[i - 1];
      const Row row = rows[i];
      if (!ids.is_valid(row) || by_id(earlier, row)) continue;
      if (contents[earlier] != contents[row]) {
        history.refuse_conflict(take(ids, std::span(&row, 1)), addresses[earlier], addresses[row]);
      }
      duplicates_ += std::exchange(passed[row], 0);
    }
  });

  Row kept = 0;
  for (size_t key = 0; key < events_.group_count(); ++key) {
    for (Row event = std::exchange(events_.starts[key], kept); event < events_.starts[key + 1]; ++event) {
      times_[kept] = times_[event];
      events_.rows[kept] = events_.rows[event];
      kept += passed[events_.rows[event]];
    }
  }
  events_.starts.back() = kept;
  events_.rows.resize(kept);
  times_.resize(kept);
}

void Timeline::order_ties(const std::optional<Column>& sequence) {
  Vector<Word> moments(times_.size());
  std::ranges::iota(moments, 0);
  for_each_tie([&](Row first, std::span<Row> rows) {
    if (sequence) std::ranges::sort(rows, ByValue{*sequence});
    for (size_t i = 1; i < rows.size(); ++i) {
      if (!sequence || !ByValue{*sequence}(rows[i - 1], rows[i])) moments[first + i] = moments[first + i - 1];
    }
  });
  moments_ = std::make_shared<Column>(Column::of(std::move(moments)));
}

size_t Timeline::queries_with_unknown_keys() const {
  return std::ranges::count_if(query_keys_, [&](Row key) { return events_.starts[key] == events_.starts[key + 1]; });
}

Vector<Row> Timeline::positions(std::optional<Bound> bound) const {
  if (!bound) return take(events_.starts, query_keys_);
  Vector<Row> positions(query_count());
  parallel_blocks(query_count(), [&](size_t begin, size_t end) {
    search({.times = times_.data(), .starts = events_.starts.data()},
           {.keys = std::span(query_keys_).subspan(begin, end - begin), .edges = edges_.data() + begin}, *bound,
           positions.data() + begin);
  });
  return positions;
}

Events Timeline::events(const Feature& feature) const {
  return {.size = events_.starts.back(),
          .value = feature.input ? inputs_[*feature.input] : nullptr,
          .bucket = feature.bucket ? inputs_[*feature.bucket] : nullptr,
          .moment = feature.operation.info().is_positional() ? moments_ : nullptr};
}

}  // namespace tilesaw
