#include "explain/key_history.h"

#include "explain/values.h"
#include "offline/history.h"
#include "offline/partitioning.h"
#include "value/hash.h"

namespace tilesaw {
namespace {

std::optional<uint64_t> hash_of_id(const ViewEvents& events, Row row) {
  if (!events.identity || !events.identity->id.is_valid(row)) return std::nullopt;
  return events.identity->id.visit([&](auto ids) { return stable_hash(ids[row]); });
}

}  // namespace

KeyHistory::KeyHistory(const View& view, Instant at, size_t memory_limit, Progress& progress)
    : layout_(view), at_(at), batch_rows_(choose_batch_rows(view.source.data, 0, memory_limit)), progress_(progress) {}

Instant KeyHistory::find_edge() const {
  const LeadingEdge& rule = layout_.view.definition.edge;
  if (rule.kind != LeadingEdge::Kind::kLatestEventTime) return rule.at(at_, std::nullopt);
  Watermarks watermarks;
  read_history(layout_.view.source, {}, &watermarks, batch_rows_, progress_);
  return rule.at(at_, watermarks.at(at_, at_));
}

void KeyHistory::read(const Column& key, Explanation::Span span) {
  if (!key.is_valid(0)) return;
  const View& view = layout_.view;
  progress_.begin("finding the events", view.source.data.estimated_rows());
  scan_source(view.source, std::array{&view}, batch_rows_, std::bind_front(&KeyHistory::add, this, key, span),
              Arrivals::kReplayed);
  // Of the rows that are one event, the first to arrive stays.
  std::ranges::sort(events_, {},
                    [](const Found& event) { return std::tie(event.time, event.id, event.arrival, event.place); });
  const auto are_one = [](const Found& a, const Found& b) { return a.id && a.id == b.id && a.time == b.time; };
  events_.erase(std::ranges::unique(events_, are_one).begin(), events_.end());
}

void KeyHistory::add(const Column& key, Explanation::Span span, const SourceRows& rows, Dataset::Position position) {
  const ViewEvents events(layout_.view, rows);
  progress_.done += rows.times.size();
  Vector<Row> kept;
  for (Row row = 0; row < events.time.size(); ++row) {
    const bool is_own =
        key.form == Form::kWord ? events.key.words[row] == key.words[0] : events.key.bytes[row] == key.bytes[0];
    const bool counts = events.key.is_valid(row) && (!events.identity || events.identity->passed.words[row]);
    if (is_own && counts && span.start <= events.time.words[row] && events.time.words[row] < span.end)
      kept.push_back(row);
  }
  if (kept.empty()) return;
  EventBuffer buffer(layout_.slots, events.inputs, events.sequence, kept, take(events.time.words, kept));

  const std::scoped_lock lock(mutex_);
  const EventRows own = buffers_.emplace_back(std::move(buffer)).between(0, kept.size());
  for (auto row = kept.begin(); const TimedRow& event : own.index) {
    events_.push_back({.time = event.time,
                       .id = hash_of_id(events, *row),
                       .arrival = events.arrival ? events.arrival->words[*row] : event.time,
                       .place = {position, *row},
                       .row = own.row(event)});
    ++row;
  }
}

void KeyHistory::list(const Feature& feature, size_t limit, Explanation::Contents& window) const {
  const auto from = [&](Instant time) { return std::ranges::lower_bound(events_, time, {}, &Found::time); };
  const std::span<const Found> within(from(window.span.start), from(std::max(window.span.start, window.span.end)));
  const auto is_missed = [&](const Found& found) { return found.arrival > at_; };
  window.not_arrived = std::ranges::count_if(within, is_missed);
  window.more_events = within.size() - std::min(within.size(), limit);
  for (const Found& found : within.subspan(window.more_events)) {
    Explanation::Event& event = window.events.emplace_back(describe_event(layout_, feature, found.time, found.row));
    if (layout_.view.source.definition.arrival) event.arrival = found.arrival;
    event.had_arrived = !is_missed(found);
  }
}

}  // namespace tilesaw
