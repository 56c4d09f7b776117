#include "offline/timeline.h"

#include "base/parallel.h"
#include "offline/event_order.h"
#include "offline/lateness.h"
#include "offline/search.h"
#include "value/numbering.h"

namespace tilesaw {

Timeline::Timeline(const ViewHistory& history, ViewHistory::Partition events, Queries queries) {
  const size_t loaded = events.times.size();
  EventOrder order = [&] {
    // Events of keys that no query has are dropped, unless they must be checked for conflicts.
    const JointNumbering keys = number_jointly(queries.key, std::exchange(events.key, {}), events.identity.has_value());
    order_queries(queries, keys.first, keys.count, std::move(queries.edges));
    return EventOrder(keys.second, keys.count, std::move(events.times));
  }();
  const std::span<Instant> arrivals = events.arrival ? events.arrival->words : std::span<Instant>();
  if (events.identity) duplicates_ = order.drop_duplicates(history, std::move(*events.identity), arrivals);
  const auto is_positional = [](const Feature& feature) { return feature.operation.info().is_positional(); };
  if (std::ranges::any_of(history.view().features, is_positional)) {
    moments_ = std::make_shared<Column>(Column::of(order.order_ties(events.sequence)));
  }

  const bool in_order = order.is_identity(loaded);
  starts_ = std::move(order.by_key.starts);
  times_ = std::move(order.times);
  times_.resize(times_.size() + kSearchPadding, 0);
  if (events.arrival) {
    Vector<Instant> unsorted = std::move(events.arrival->words);
    find_late_events(in_order ? std::move(unsorted) : take(unsorted, order.by_key.rows));
  }
  for (Column& input : events.inputs) {
    inputs_.push_back(
        std::make_shared<Column>(in_order ? std::move(input) : take(std::exchange(input, {}), order.by_key.rows)));
  }
}

void Timeline::order_queries(const Queries& queries, std::span<const Row> keys, size_t key_count,
                             Vector<Instant> edges) {
  EventOrder order(keys, key_count, std::move(edges));
  Vector<Row>& rows = order.by_key.rows;
  edges_ = std::move(order.times);
  if (!queries.known.empty()) {
    order.times = edges_;
    order.order_ties(Column::of(queries.known));
    Vector<Row> put_off;
    size_t kept = 0;
    for (size_t i = 0; const Row row : rows) {
      const Instant edge = edges_[i++];
      if (kept > 0 && keys[rows[kept - 1]] == keys[row] && queries.known[row] < queries.known[rows[kept - 1]]) {
        put_off.push_back(row);
        put_off_.edges.push_back(edge);
      } else {
        edges_[kept] = edge;
        rows[kept++] = row;
      }
    }
    rows.resize(kept);
    edges_.resize(kept);
    known_ = take(queries.known, rows);
    put_off_.key = take(queries.key, put_off);
    put_off_.addresses = take(queries.addresses, put_off);
    put_off_.known = take(queries.known, put_off);
  }
  query_keys_.resize(rows.size());
  std::ranges::transform(rows, query_keys_.begin(), [&](Row row) { return keys[row]; });
  addresses_ = take(queries.addresses, rows);
}

void Timeline::find_late_events(std::span<const Instant> arrivals) {
  holes_.reserve(arrivals.size());  // What stays untouched costs nothing.
  for (Row first = 0, end = 0; first < query_count(); first = end) {
    const Row key = query_keys_[first];
    while (end < query_count() && query_keys_[end] == key) ++end;
    const Row events = starts_[key + 1] - starts_[key];
    find_holes({.first_event = starts_[key],
                .times = std::span(times_).subspan(starts_[key], events),
                .arrivals = arrivals.subspan(starts_[key], events),
                .first_query = first,
                .edges = std::span(edges_).subspan(first, end - first),
                .known = std::span(known_).subspan(first, end - first)},
               holes_);
  }
}

std::shared_ptr<const Holes> Timeline::holes(size_t first_query, size_t count) const {
  const size_t last = first_query + count - 1;
  const auto times = times_.begin();
  const auto reach = static_cast<Row>(
      std::upper_bound(times + starts_[query_keys_[last]], times + starts_[query_keys_[last] + 1], edges_[last]) -
      times);
  const std::span reached(holes_.begin(), std::ranges::lower_bound(holes_, reach, {}, &Hole::event));
  Vector<Hole> holes;
  holes.reserve(reached.size());
  for (const auto [event, until] : reached) {
    if (until > first_query) holes.push_back({event, static_cast<Row>(std::min(until - first_query, count))});
  }
  return std::make_shared<Holes>(std::move(holes), count, reach);
}

size_t Timeline::queries_with_unknown_keys() const {
  return std::ranges::count_if(query_keys_, [&](Row key) { return starts_[key] == starts_[key + 1]; });
}

Vector<Row> Timeline::positions(std::optional<Bound> bound) const {
  if (!bound) return take(starts_, query_keys_);
  Vector<Row> positions(query_count());
  parallel_blocks(query_count(), [&](size_t begin, size_t end) {
    search({.times = times_.data(), .starts = starts_.data()},
           {.keys = std::span(query_keys_).subspan(begin, end - begin), .edges = edges_.data() + begin}, *bound,
           positions.data() + begin);
  });
  return positions;
}

Events Timeline::events(const Feature& feature) const {
  return {.size = starts_.back(),
          .value = feature.input ? inputs_[*feature.input] : nullptr,
          .bucket = feature.bucket ? inputs_[*feature.bucket] : nullptr,
          .moment = feature.operation.info().is_positional() ? moments_ : nullptr,
          .has_holes = !holes_.empty()};
}

}  // namespace tilesaw
