#include "online/join_reader.h"

#include "base/names.h"
#include "base/parallel.h"
#include "online/feature_trace.h"
#include "online/keys.h"

namespace tilesaw {
namespace {

// A few tenths of a millisecond of work.
constexpr size_t kFewestValuesToShare = 10'000;

bool is_uniform(std::ranges::range auto&& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

// Makes the one row of a view that was just read stand for all of the answer's.
void repeat_row(Answer& answer, size_t first_column, size_t first_unavailable) {
  const Vector<Row> only(answer.rows, 0);
  for (Column& column : std::span(answer.columns).subspan(first_column)) column = take(column, only);
  answer.is_known.back() = take(answer.is_known.back(), only);
  for (size_t i = answer.unavailable.size(); i-- > first_unavailable;) {
    for (Answer::Unavailable entry = answer.unavailable[i]; ++entry.row < answer.rows;) {
      answer.unavailable.push_back(entry);
    }
  }
}

}  // namespace

struct JoinReader::Rows {
  std::span<const Key> keys;
  Vector<Instant> edges;
  Vector<Obstacle> obstacles;
  Vector<Bytes> records;
  Vector<const KeyHead*> heads;
  Vector<Flag> is_known;
  std::vector<std::pair<size_t, Row>> lost;
};

JoinReader::JoinReader(const JoinDefinition& definition, const View& view, OnlineSource& source,
                       const Generation* generation)
    : definition_(definition), source_(source), view_(source.view(view)), generation_(generation) {
  const bool needs_tiles = !source.is_all_in_log() && !view_.is_batch_only();
  std::vector<size_t> features;
  std::map<size_t, std::vector<Layout::Place>> places;
  for (size_t position = 0; position < definition.features.size(); ++position) {
    const size_t index = definition.features[position];
    const Feature& feature = view.features[index];
    std::vector<Layout::Place>& found = places[index];
    if (!needs_tiles) found = view_.layout.places[index];
    for (const Fingerprint tiles : needs_tiles ? fingerprint_tiles(view, feature) : std::vector<Fingerprint>()) {
      if (const auto place = view_.locate(tiles)) found.push_back(*place);
    }
    if (found.size() < feature.definition->windows.size()) continue;
    if (view_.is_batch_only()) {
      const auto place = view_.locate(fingerprint_values(view, feature));
      if (!place) continue;
      finished_.push_back({.column = place->column, .form = ValueType::of(feature.type).form()});
    }
    served_.push_back(position);
    features.push_back(index);
  }
  windows_.emplace(view_.layout, features, [&](size_t feature, size_t window) { return places[feature][window]; });
  if (view_.is_batch_only()) blank_ = windows_->read(std::array{Bytes()}, {}, std::array{Instant{0}}).columns;
}

void JoinReader::want(const Column& keys) {
  for (const Key& key : store_keys(keys)) view_.wanted.value().insert(key.hash);
}

JoinReader::Obstacle JoinReader::find_edge(Instant time, const LeadingEdge& rule, Instant& edge) const {
  const std::optional<Instant> watermark = source_.times().watermark(time);
  edge = rule.at(time, watermark);
  if (view_.is_batch_only()) {
    if (std::ranges::contains(view_.edges, edge)) return Obstacle::kNone;
    return !view_.edges.empty() && edge < view_.edges.front() ? Obstacle::kBeforeCutoff : Obstacle::kOverdue;
  }
  const Manifest::Source& compaction = source_.compaction();
  if (time < compaction.cutoff) return Obstacle::kBeforeCutoff;
  if (time > compaction.horizon) return Obstacle::kOverdue;

  const std::optional<Duration>& max_lag = source_.source().definition.online.max_lag;
  const bool needs_watermark = max_lag || rule.kind == LeadingEdge::Kind::kLatestEventTime;
  if (needs_watermark && time < source_.times().first_known()) return Obstacle::kBeforeLookback;
  const bool is_lagging =
      max_lag && time - std::max(compaction.cutoff, source_.caught_up(time).value_or(kDistantPast)) > *max_lag;
  return is_lagging ? Obstacle::kLagging : Obstacle::kNone;
}

JoinReader::Fetched JoinReader::fetch(const Column& keys, std::span<const Instant> times) const {
  // In ranking, one user comes with every candidate.
  const bool is_one_row = times.size() > 1 && keys.visit([](auto values) { return is_uniform(values); }) &&
                          is_uniform(keys.valid) && is_uniform(times);
  Fetched fetched{.column = is_one_row ? take(keys, std::array{Row{0}}) : keys};
  fetched.keys = store_keys(fetched.column);
  fetched.records = KeyRecords(view_.table ? generation_ : nullptr, view_.table.value_or(0), fetched.keys);
  if (view().definition.edge.kind == LeadingEdge::Kind::kWallClock) fetched.records.prepare_for(times);
  return fetched;
}

void JoinReader::read(Fetched& fetched, std::span<const Instant> times, std::optional<LeadingEdge::Kind> edge,
                      Answer& answer) const {
  const LeadingEdge rule = edge_rule(view().definition, edge);
  const size_t first_column = answer.columns.size();
  const size_t first_unavailable = answer.unavailable.size();
  read_each(fetched, times.first(fetched.keys.size()), rule, answer);
  if (fetched.keys.size() < times.size()) repeat_row(answer, first_column, first_unavailable);
}

FeatureTrace JoinReader::trace(Fetched& fetched, size_t position, Instant time,
                               std::optional<LeadingEdge::Kind> edge) const {
  const LeadingEdge rule = edge_rule(view().definition, edge);
  Rows rows = place(fetched, {&time, 1}, rule);
  const auto served = std::ranges::find(served_, position);
  FeatureTrace trace{.state = view_,
                     .rule = rule,
                     .edge = rows.edges[0],
                     .is_left_to_history = served == served_.end() || rows.obstacles[0] == Obstacle::kBeforeCutoff};
  if (view_.is_batch_only() || !fetched.column.is_valid(0) || !fault_of(position).empty()) return trace;
  find_heads(rows, 0, 1);
  trace.windows = windows_->trace(served - served_.begin(), rows.records[0], rows.heads[0], trace.edge);
  if (rows.heads[0]) trace.settled_before = rows.heads[0]->first_edge() + (rule.closed == Closed::kRight);
  return trace;
}

JoinReader::Rows JoinReader::place(Fetched& fetched, std::span<const Instant> times, const LeadingEdge& rule) const {
  const size_t count = times.size();
  Rows rows{.keys = fetched.keys,
            .edges = Vector<Instant>(count),
            .obstacles = Vector<Obstacle>(count),
            .heads = Vector<const KeyHead*>(count, nullptr),
            .is_known = Vector<Flag>(count)};
  for (size_t row = 0; row < count; ++row) {
    if (row > 0 && times[row] == times[row - 1]) {
      rows.edges[row] = rows.edges[row - 1];
      rows.obstacles[row] = rows.obstacles[row - 1];
    } else {
      rows.obstacles[row] = find_edge(times[row], rule, rows.edges[row]);
    }
  }
  fetched.records.prepare_for(rows.edges);
  rows.records = fetched.records.records();
  return rows;
}

void JoinReader::read_each(Fetched& fetched, std::span<const Instant> times, const LeadingEdge& rule,
                           Answer& answer) const {
  const Column& keys = fetched.column;
  const size_t count = times.size();
  Rows rows = place(fetched, times, rule);
  const size_t shares = std::min(count, count * served_.size() / kFewestValuesToShare);
  std::vector<FeatureValues> parts(shares > 1 ? std::min(shares, thread_count()) : 1);
  parallel_for(parts.size(), [&](size_t part) {
    const size_t first = count * part / parts.size();
    parts[part] = read_values(rows, first, count * (part + 1) / parts.size() - first);
  });
  FeatureValues values = std::move(parts[0]);
  for (FeatureValues& part : std::span(parts).subspan(1)) values.append(std::move(part));
  for (const Bytes record : rows.records) answer.stored_bytes += record.size();
  if (!answer.changes.empty()) find_changes(rows, fetched.records, answer.changes);
  if (source_.loss() && !view_.is_batch_only()) rows.lost = drop_lost(rows, values);

  for (size_t row = 0; row < count; ++row) {
    if (keys.is_valid(row) && rows.obstacles[row] == Obstacle::kNone) continue;
    rows.is_known[row] = 0;
    for (Column& column : values.columns) column.set_null(row);
  }
  report(keys, rows, values, answer);
  for (size_t position = 0, next = 0; position < definition_.features.size(); ++position) {
    const bool is_served = next < served_.size() && served_[next] == position;
    const Type& type = view().features[definition_.features[position]].type;
    next += is_served;
    answer.columns.push_back(is_served && (view_.faults.empty() || fault_of(position).empty())
                                 ? std::move(values.columns[next - 1])
                                 : Column::nulls(ValueType::of(type).form(), count));
  }
  answer.is_known.push_back(std::move(rows.is_known));
}

FeatureValues JoinReader::read_values(Rows& rows, size_t first, size_t count) const {
  return view_.is_batch_only() ? read_finished(rows, first, count) : read_tiles(rows, first, count);
}

void JoinReader::find_heads(Rows& rows, size_t first, size_t count) const {
  const auto heads = std::span(rows.heads).subspan(first, count);
  view_.head.find(rows.keys.subspan(first, count), heads);
  for (size_t row = first; const KeyHead*& head : heads) {
    Obstacle& obstacle = rows.obstacles[row];
    if (obstacle == Obstacle::kNone && head && rows.edges[row] < head->first_edge()) {
      obstacle = Obstacle::kBeforeLookback;
    }
    if (obstacle != Obstacle::kNone) std::tie(head, rows.records[row]) = std::pair(nullptr, Bytes());
    rows.is_known[row] = head || !rows.records[row].empty();
    ++row;
  }
}

FeatureValues JoinReader::read_tiles(Rows& rows, size_t first, size_t count) const {
  find_heads(rows, first, count);
  return windows_->read(std::span(rows.records).subspan(first, count), std::span(rows.heads).subspan(first, count),
                        std::span(rows.edges).subspan(first, count));
}

FeatureValues JoinReader::read_finished(Rows& rows, size_t first, size_t count) const {
  const auto records = std::span(rows.records).subspan(first, count);
  for (size_t row = first; Bytes& record : records) {
    rows.is_known[row] = !record.empty() && rows.obstacles[row] == Obstacle::kNone;
    const size_t edge = std::ranges::find(view_.edges, rows.edges[row]) - view_.edges.begin();
    record = rows.is_known[row++] ? Parts(record.data())[edge] : Bytes();
  }
  return finished::read(records, finished_, blank_);
}

std::vector<std::pair<size_t, Row>> JoinReader::drop_lost(const Rows& rows, FeatureValues& values) const {
  std::vector<std::pair<size_t, Row>> lost;
  for (size_t column = 0; column < served_.size(); ++column) {
    const Feature& feature = view().features[definition_.features[served_[column]]];
    const std::optional<Bound> start = feature.definition->windows.front().bounds().start;  // The oldest of a series.
    for (Row row = 0; row < rows.edges.size(); ++row) {
      if (rows.obstacles[row] != Obstacle::kNone || (start && start->at(rows.edges[row]) > source_.loss()->until))
        continue;
      values.columns[column].set_null(row);
      lost.emplace_back(column, row);
    }
  }
  return lost;
}

void JoinReader::find_changes(const Rows& rows, const KeyRecords& records, std::span<Instant> changes) const {
  for (size_t row = 0; row < rows.edges.size(); ++row) {
    const Instant edge = rows.edges[row];
    changes[row] = view_.is_batch_only() ? edge + view().definition.edge.schedule
                                         : std::min(records.end_of_slice(row),
                                                    windows_->next_change(rows.records[row], rows.heads[row], edge));
  }
}

std::string_view JoinReader::fault_of(size_t position) const {
  if (!std::ranges::binary_search(served_, position)) {
    return "not compacted with this definition; run `tilesaw compact`";
  }
  return view_.faults.empty() || view_.is_batch_only() ? std::string_view()
                                                       : view_.faults[definition_.features[position]];
}

void JoinReader::report(const Column& keys, const Rows& rows, const FeatureValues& values, Answer& answer) const {
  std::map<Obstacle, std::string> explained;
  const auto reason_for = [&](Obstacle obstacle) -> std::string_view {
    if (!explained.contains(obstacle)) explained.emplace(obstacle, explain(obstacle));
    return explained.at(obstacle);
  };
  const auto add = [&](size_t row, size_t position, std::string_view reason) {
    if (!keys.is_valid(row)) return;  // It is null in a backfill too.
    const size_t number = std::ranges::find(answer.reasons, reason) - answer.reasons.begin();
    if (number == answer.reasons.size()) answer.reasons.emplace_back(reason);
    answer.unavailable.push_back({.row = static_cast<Row>(row),
                                  .feature = static_cast<Row>(answer.columns.size() + position),
                                  .reason = static_cast<Row>(number)});
  };
  const bool serves_all = served_.size() == definition_.features.size() && view_.faults.empty();
  for (size_t row = 0; row < rows.obstacles.size(); ++row) {
    const Obstacle obstacle = rows.obstacles[row];
    if (serves_all && obstacle == Obstacle::kNone) continue;
    for (size_t position = 0; position < definition_.features.size(); ++position) {
      const std::string_view fault = fault_of(position);
      if (!fault.empty() || obstacle != Obstacle::kNone) {
        add(row, position, fault.empty() ? reason_for(obstacle) : fault);
      }
    }
  }
  for (const auto& [column, row] : values.overflows) add(row, served_[column], reason_for(Obstacle::kOverflow));
  for (const auto& [column, row] : rows.lost) add(row, served_[column], reason_for(Obstacle::kLost));
}

std::string JoinReader::explain(Obstacle obstacle) const {
  const Manifest::Source& compaction = source_.compaction();
  const std::string source = quote(source_.source().definition.name);
  switch (obstacle) {
    case Obstacle::kBeforeCutoff:
      return view_.is_batch_only()
                 ? fmt::format("the time is too far back: the first edge stored is {}", format_instant(view_.edges[0]))
                 : fmt::format("the time is too far back: the cutoff is {}", format_instant(compaction.cutoff));
    case Obstacle::kBeforeLookback:
      return fmt::format("the time is too far back: past the `lookback` of source {}", source);
    case Obstacle::kOverdue:
      return view_.is_batch_only() ? "compaction is overdue: no values are stored for this edge"
                                   : fmt::format("compaction is overdue: the last one serves until {}",
                                                 format_instant(compaction.horizon));
    case Obstacle::kLagging:
      return fmt::format("source {} is further behind than its `max_lag`", source);
    case Obstacle::kLost:
      return fmt::format("source {}: {}", source, source_.loss()->describe());
    default:
      return "the sum is past the range of a 64-bit integer";
  }
}

}  // namespace tilesaw
