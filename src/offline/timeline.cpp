#include "offline/timeline.h"

#include "base/parallel.h"
#include "offline/event_order.h"
#include "offline/search.h"
#include "value/numbering.h"

namespace tilesaw {

Timeline::Timeline(const ViewHistory& history, ViewHistory::Partition events, Queries queries) {
  const size_t loaded = events.times.size();
  EventOrder order = [&] {
    // Events of keys that no query has are dropped, unless they must be checked for conflicts.
    const JointNumbering keys = number_jointly(queries.key, std::exchange(events.key, {}), events.identity.has_value());
    EventOrder asked(keys.first, keys.count, std::move(queries.edges));
    edges_ = std::move(asked.times);
    query_keys_ = take(keys.first, asked.by_key.rows);
    addresses_ = take(queries.addresses, asked.by_key.rows);
    asked.by_key = {};
    return EventOrder(keys.second, keys.count, std::move(events.times));
  }();
  if (events.identity) duplicates_ = order.drop_duplicates(history, std::move(*events.identity));
  const auto is_positional = [](const Feature& feature) { return feature.operation.info().is_positional(); };
  if (std::ranges::any_of(history.view().features, is_positional)) {
    moments_ = std::make_shared<Column>(Column::of(order.order_ties(events.sequence)));
  }

  const bool in_order = order.is_identity(loaded);
  starts_ = std::move(order.by_key.starts);
  times_ = std::move(order.times);
  times_.resize(times_.size() + kSearchPadding, 0);
  for (Column& input : events.inputs) {
    inputs_.push_back(
        std::make_shared<Column>(in_order ? std::move(input) : take(std::exchange(input, {}), order.by_key.rows)));
  }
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
          .moment = feature.operation.info().is_positional() ? moments_ : nullptr};
}

}  // namespace tilesaw
