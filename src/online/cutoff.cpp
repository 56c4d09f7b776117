#include "online/cutoff.h"

#include <ranges>
#include <set>

#include "base/names.h"
#include "online/erased_rows.h"
#include "online/notices.h"

namespace tilesaw {
namespace {

// An erased key's event may have come late. It is not counted, as history is read without it.
void count_log(const Store& store, const Source& source, LogPosition first, LogPosition end, Census& census) {
  const Schema& schema = source.data.schema();
  const ErasedRows erased(Erasure::read_all(store), {.sources = {source.definition}}, source.definition.name, schema);
  LogCursor(store, source.definition, schema, {erased.columns().begin(), erased.columns().end()})
      .for_each_run(first, end, [&](const LogCursor::Run& run, LogPosition /*position*/) {
        census.add(take(run.times, other_rows(erased.find(run.batch, run.times), run.times.size())));
      });
}

}  // namespace

Vector<Instant> distinct_times(IdentifiedEvents events) {
  std::ranges::sort(events);
  events.erase(std::ranges::unique(events).begin(), events.end());
  return events | std::views::keys | std::ranges::to<Vector<Instant>>();
}

Seam::Seam(const Source& source, const Manifest::Source* previous, const CompactOptions& options, Instant now,
           LogPosition log_end)
    : source_(source),
      settings_(source.definition.online),
      // A log that was the history has lost nothing, and all of it is the stream's.
      previous_(previous && !previous->log_is_history() ? *previous : Manifest::Source()),
      options_(options),
      now_(now),
      log_end_(log_end),
      counting_{.cuts = {previous_.cutoff, options.cutoff.value_or(now), now},
                .distinct_from = compares_ids() ? previous_.cutoff : kDistantFuture},
      history_(counting_.cuts) {
  if (options.force) return;
  if (options.cutoff > now + settings_.max_future) {
    throw DefinitionError("the cutoff {} is in the future, and nothing could be read until then",
                          format_instant(*options.cutoff));
  }
  if (previous && !previous->log_is_history() && !source.definition.has_history()) {
    throw DataError(
        "source {} was compacted from a history that it no longer has; --force rebuilds it from its log alone",
        quote(source.definition.name));
  }
}

void Seam::add_history(const SourceRows& rows) {
  if (!compares_ids()) return history_.add(rows.times);
  Vector<Instant> others;
  const std::scoped_lock lock(mutex_);
  for (size_t row = 0; const Instant time : rows.times) {
    counting_.counts_once(rows, row) ? void(identified_.emplace_back(time, rows.contents[row]))
                                     : others.push_back(time);
    ++row;
  }
  history_.add(others);
}

bool Seam::add_history(std::span<const Census::Stretch> hours) {
  const auto needs_rows = [&](const Census::Stretch& hour) {
    return history_.splits(hour) || (compares_ids() && hour.newest >= previous_.cutoff);
  };
  if (std::ranges::any_of(hours, needs_rows)) return false;
  history_.add(hours);
  return true;
}

void Seam::refuse_lost_history() const {
  const Instant newest = history_.newest_before(kDistantFuture).value_or(kDistantPast);
  if (options_.force || newest >= previous_.watermark || newest + 1 >= previous_.trimmed_before) return;
  throw DataError(
      "source {}: history no longer reaches {}, so the export may be partial, and ingested events would be lost. "
      "Nothing was changed; --force takes history as it is",
      quote(source_.definition.name), format_instant(previous_.watermark));
}

Instant Seam::wanted() const {
  if (options_.cutoff) return *options_.cutoff;
  const std::optional<Instant> newest = history_.newest_before(now_);
  return newest ? *newest + 1 : kDistantPast;
}

Instant Seam::choose(const Census& stream, bool has_streamed, const Notes& notices) const {
  const Instant wanted = this->wanted();
  // The stream has never had to supply what was before the last cutoff.
  const Instant supplied_from = history_.newest_before(previous_.cutoff).value_or(kDistantPast - 1) + 1;
  if (has_streamed && wanted < std::max(supplied_from, previous_.trimmed_before)) {
    if (!options_.cutoff) return std::max(std::min(previous_.cutoff, now_), previous_.trimmed_before);
    throw DataError("source {}: the cutoff cannot move back from {} to {}, as the stream no longer has those events",
                    quote(source_.definition.name), format_instant(previous_.cutoff), format_instant(wanted));
  }
  if (stream.count(previous_.cutoff, kDistantFuture) == 0) return wanted;
  const Instant trailing =
      std::max(floor_to(wanted - (options_.cutoff ? 0 : settings_.settle), kHour), std::min(wanted, previous_.cutoff));
  // A stream that began late, or missed events, would leave a gap.
  return stream.falls_short(history_, trailing, wanted) || Loss::latest(notices, trailing) ? wanted : trailing;
}

void Seam::refuse_shrinking(const Census& stream, Instant cutoff) const {
  const Instant from = stream.first_hour_from(previous_.cutoff).value_or(cutoff);
  const size_t streamed = stream.count(from, cutoff);
  const size_t exported = history_.count(from, cutoff);
  const double missing = static_cast<double>(streamed) - static_cast<double>(exported);
  if (options_.force || missing <= settings_.max_shrink * static_cast<double>(streamed)) return;
  throw DataError(
      "source {}: history has {} events from {} to {}, where {} were ingested. That is more than `max_shrink` fewer, "
      "so the export may be partial. Nothing was changed; --force takes history as it is",
      quote(source_.definition.name), exported, format_instant(from), format_instant(cutoff), streamed);
}

BulkLoad::Trim Seam::decide(const Store* store, Manifest::Source& compaction) {
  history_.add(distinct_times(std::exchange(identified_, {})));
  const SourceDefinition& definition = source_.definition;
  const LogSlice log = store ? store->read_log(definition.name, 0, 0) : LogSlice();
  const LogPosition first = log.first;
  const auto for_each_entry = [&](auto visit) {
    if (!store) return;
    LogCursor(*store, definition, {}, {})
        .for_each_run(first, log_end_, [&](const LogCursor::Run& run, LogPosition position) {
          for (size_t begin = 0; const size_t end : run.entry_ends) {
            visit(std::span(run.times).subspan(begin, end - begin), position++);
            begin = end;
          }
        });
  };

  const bool log_is_history = !definition.has_history();
  // Recent reads of a log must stay exact, so the newest events stay in the stream.
  Instant cutoff = options_.cutoff.value_or(std::max(kDistantPast, wanted() - settings_.lookback));
  if (!log_is_history) {
    refuse_lost_history();
    Census stream({previous_.cutoff, wanted()});
    if (store) count_log(*store, source_, first, log_end_, stream);
    cutoff = choose(stream, log_end_ > 0 || (store && !store->bookmarks(definition.name).empty()), log.notices);
    refuse_shrinking(stream, cutoff);
  }

  compaction.cutoff = cutoff;
  compaction.horizon = std::max(cutoff, options_.cutoff.value_or(now_)) + options_.horizon.value_or(settings_.horizon);
  // The census of a log is exact only at a cutoff that was known beforehand.
  const bool is_counted = !log_is_history || options_.cutoff;
  compaction.watermark = is_counted ? history_.newest_before(cutoff).value_or(kDistantPast) : kDistantPast;
  compaction.events = log_is_history ? -1 : static_cast<int64_t>(history_.count(kDistantPast, cutoff));
  compaction.seam = log_is_history ? log_end_ : Manifest::kNoSeam;
  compaction.replay_from = first;
  compaction.trimmed_before = previous_.trimmed_before;
  for_each_entry([&](std::span<const Instant> times, LogPosition position) {
    for (const Instant time : is_counted ? times.first(0) : times) {
      if (time < cutoff) compaction.watermark = std::max(compaction.watermark, time);
    }
    const Instant newest = times.empty() ? kDistantPast : std::ranges::max(times);  // An erasure may leave no row.
    if (position != compaction.replay_from || newest >= cutoff) return;
    ++compaction.replay_from;
    if (!log_is_history && !times.empty()) compaction.trimmed_before = std::max(compaction.trimmed_before, newest + 1);
  });
  if (log_is_history) return {.source = definition.name};
  // A reader may go on with the last compaction for a moment, so its duplicates must still be caught.
  return {.source = definition.name,
          .entries_before = compaction.replay_from,
          .claims_before = std::min(previous_.cutoff, compaction.trimmed_before)};
}

std::vector<Instant> Seam::finished_edges(const LeadingEdge& rule, Instant cutoff) const {
  std::set<Instant> edges;
  for (const Instant time : {cutoff, wanted(), options_.cutoff.value_or(now_)}) {
    const Instant current = rule.at(time, std::nullopt);
    for (const Instant edge : {current, current + rule.schedule}) {
      if (time != kDistantPast && edge <= std::min(now_, options_.cutoff.value_or(now_))) edges.insert(edge);
    }
  }
  return {edges.begin(), edges.end()};
}

}  // namespace tilesaw
