// A server has the history before its cutoff, and the log's events from there on up to a mark. Ranking the vectors by
// their marks turns that into arrivals: an event arrives at the first rank that had it.

#include "skew/replay.h"

#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/table.h>

#include "backfill/training_set.h"
#include "base/names.h"
#include "base/status.h"
#include "history/census.h"
#include "history/days.h"
#include "offline/partitioning.h"
#include "online/answer.h"
#include "online/event_log.h"
#include "plan/arrival.h"
#include "read/table_reader.h"
#include "write/table_writer.h"

namespace tilesaw {
namespace {

// The vectors in the order of how much they had of one source.
class Ranking {
 public:
  // Batch-only views have just what was compacted.
  Ranking(const arrow::Table& vectors, const SourceDefinition& source, bool is_batch_only) {
    const auto fact = [&](const char* name) { return served::words_of(vectors, served::column_of(source, name), 0); };
    const Vector<Word> entries = fact(is_batch_only ? served::kSeam : served::kEntry);
    const Vector<Word> rows = is_batch_only ? Vector<Word>(entries.size(), 0) : fact(served::kRow);
    const Vector<Instant> served_at = served::words_of(vectors, served::kServedAt, 0);
    Vector<Row> order(entries.size());
    std::ranges::iota(order, 0);
    std::ranges::sort(order, {}, [&](Row row) { return std::tuple(entries[row], rows[row], served_at[row]); });
    ranks_.resize(order.size());
    for (const Row row : order) {
      ranks_[row] = std::ssize(marks_);
      marks_.push_back({static_cast<uint64_t>(entries[row]), static_cast<uint64_t>(rows[row])});
      clock_.push_back(clock_.empty() ? served_at[row] : std::max(clock_.back(), served_at[row]));
    }
  }

  std::span<const Word> ranks() const { return ranks_; }
  Word first_with(LogMark event) const { return std::ranges::upper_bound(marks_, event) - marks_.begin(); }
  Word first_from(Instant arrival) const { return std::ranges::lower_bound(clock_, arrival) - clock_.begin(); }

 private:
  Vector<Word> ranks_;
  std::vector<LogMark> marks_;
  Vector<Instant> clock_;
};

// The joins of a service, for a caller that chooses their events.
class Joins {
 public:
  Joins(Plan& plan, const Service& service, const Spine& spine, Arrivals arrivals) : service_(service), spine_(spine) {
    const size_t rows = spine.data().estimated_rows() * service.definition.joins.size();
    for (const JoinDefinition& join : service.definition.joins) {
      const View& view = plan.view(join.view);
      const Dataset& data = view.source.data;
      const size_t partitions = choose_partition_count(data.estimated_rows() + rows, data.estimated_bytes());
      const bool follows_events = view.definition.edge.kind == LeadingEdge::Kind::kLatestEventTime;
      joins_.emplace_back(join, histories_.try_emplace(&view, view, partitions, rows, 0, arrivals).first->second,
                          follows_events ? &watermarks_[&view.source] : nullptr);
    }
  }

  // Both are thread-safe. All rows come first.
  void add_rows(const Batch& rows, size_t first, const std::function<std::span<const Word>(const View&)>& ranks_for) {
    const size_t chunk = chunks_.add(rows, first);
    const Vector<Instant> times = spine_.times(rows);
    for (size_t i = 0; Join& join : joins_) {
      join.add_rows(spine_.keys(rows, service_.definition.joins[i++], join.view()), times,
                    ranks_for(join.view()).subspan(first, rows.rows), chunk, first);
    }
  }

  // Takes the events from `from` up to `to`.
  void add_events(const View& view, const SourceRows& rows, Dataset::Position position, Instant from, Instant to) {
    if (from >= to) return;
    const auto is_wanted = [=](Instant time) { return time >= from && time < to; };
    ViewEvents events(view, rows);
    Vector<Flag> flags(events.time.size());
    std::ranges::transform(events.time.words, flags.begin(), is_wanted);
    histories_.at(&view).add(std::move(events), rows.batch.origin, position, flags);
    if (view.definition.edge.kind != LeadingEdge::Kind::kLatestEventTime) return;
    Vector<Row> wanted;
    for (Row row = 0; row < rows.times.size(); ++row) {
      if (is_wanted(rows.times[row])) wanted.push_back(row);
    }
    watermarks_.at(&view.source).add(take(rows.times, wanted), rows.arrivals.transform([&](const auto& all) {
      return take(all, wanted);
    }));
  }

  std::shared_ptr<arrow::Table> run(size_t memory_limit, Progress& progress) {
    for (auto& [source, watermarks] : watermarks_) watermarks.seal();
    for (Join& join : joins_) join.run(chunks_.size(), false, progress);
    histories_.clear();
    FeatureColumns features(joins_, chunks_);
    TableWriter writer(service_.outputs());
    write_training_set(
        {.service = service_, .spine = spine_, .chunks = chunks_, .features = features, .with_spine = false},
        choose_batch_bytes(memory_limit), writer, progress);
    return writer.table();
  }

 private:
  const Service& service_;
  const Spine& spine_;
  std::map<const View*, ViewHistory> histories_;
  std::map<const Source*, Watermarks> watermarks_;
  std::deque<Join> joins_;
  SpineChunks chunks_;
};

// An input that the service has gained since is null.
Batch spine_rows(const Service& service, const arrow::Table& vectors, Schema& schema) {
  const Schema logged = from_arrow(*vectors.schema());
  schema.assign(service.inputs().begin(), service.inputs().end());
  schema.push_back({.name = served::kAt});
  Batch rows{.rows = static_cast<size_t>(vectors.num_rows()), .origin = {.name = "the served vectors"}};
  for (Field& field : schema) {
    const auto column = find_field(logged, field.name);
    rows.columns.push_back(column ? contiguous(*vectors.column(static_cast<int>(*column)))
                                  : check(arrow::MakeArrayOfNull(field.type, vectors.num_rows())));
    field.type = rows.columns.back()->type();
  }
  return rows;
}

class SourceReplay {
 public:
  SourceReplay(const Source& source, const arrow::Table& vectors, const Manifest& current)
      : source_(source),
        streamed_(vectors, source.definition, false),
        batched_(vectors, source.definition, true),
        cutoffs_(served::words_of(vectors, served::column_of(source.definition, served::kCutoff), kDistantPast)),
        history_until_(history_until(source.definition, cutoffs_[0], current)) {
    std::ranges::sort(cutoffs_);
    cutoffs_.erase(std::ranges::unique(cutoffs_).begin(), cutoffs_.end());
  }

  void add_view(const View& view) {
    if (!std::ranges::contains(views_, &view)) views_.push_back(&view);
  }
  const Ranking& ranking(const View& view) const { return view.definition.is_batch_only() ? batched_ : streamed_; }

  Replay::Evidence read_history(Joins& as_served, Joins& plain, size_t memory_limit, Progress& progress) {
    const Instant now = wall_clock();
    std::vector<Instant> cuts(cutoffs_.begin(), cutoffs_.end());
    cuts.push_back(now);
    Census census(cuts);
    std::vector<std::atomic<bool>> is_used(source_.data.files().size());
    progress.begin("reading events", source_.data.estimated_rows());
    scan_source(source_, views_, choose_batch_rows(source_.data, 0, memory_limit),
                [&](const SourceRows& rows, Dataset::Position position) {
                  census.add(rows.times);
                  const Instant oldest = std::ranges::min(rows.times);
                  const Vector<Instant> arrivals = source_.arrival ? read_arrivals(source_, rows) : Vector<Instant>();
                  // Whatever its column says, an event had arrived when its file was written.
                  const Instant written = is_used.empty() ? now : modified_at(rows.batch.origin.file);
                  SourceRows ranked = rows;
                  for (const View* view : views_) {
                    Vector<Word>& ranks = ranked.arrivals.emplace(rows.times.size(), 0);
                    std::ranges::transform(arrivals, ranks.begin(), [&](Instant arrival) {
                      return ranking(*view).first_from(std::min(arrival, written));
                    });
                    as_served.add_events(*view, ranked, position, kDistantPast, seam_of(*view));
                    plain.add_events(*view, rows, position, kDistantPast, kDistantFuture);
                    if (!is_used.empty() && oldest < seam_of(*view)) is_used[rows.batch.origin.file] = true;
                  }
                  progress.done += rows.times.size();
                });
    history_end_ = census.newest_before(now).value_or(kDistantPast - 1) + 1;

    Replay::Evidence evidence{.history_until = history_until_};
    if (source_.definition.has_history() && is_used.empty()) evidence.changed_at = kDistantFuture;
    for (size_t file = 0; file < is_used.size(); ++file) {
      if (is_used[file]) evidence.changed_at = std::max(evidence.changed_at, modified_at(file));
    }
    for (const Instant cutoff : cutoffs_) evidence.events_before[cutoff] = census.count(kDistantPast, cutoff);
    return evidence;
  }

  // Call after `read_history`.
  void read_log(Joins& as_served, Joins& plain, const Store& store, const Manifest& current) const {
    const SourceDefinition& definition = source_.definition;
    const LogSlice log = store.read_log(definition.name, 0, 0);
    LogCursor(store, definition, source_.data.schema(), needed_columns(source_, views_))
        .for_each_run(log.first, log.end, [&](const LogCursor::Run& run, LogPosition first) {
          SourceRows rows(source_, run.batch, run.times);
          if (source_.id) {  // The log has dropped the duplicates.
            rows.id = Column::nulls(ValueType::of(source_.data.schema()[*source_.id].type).form(), run.batch.rows);
            rows.contents = Vector<Word>(run.batch.rows, 0);
          }
          for (const View* view : views_) {
            rows.arrivals.reset();
            plain.add_events(*view, rows, first, history_end_, kDistantFuture);
            rows.arrivals = ranks_of(run, first, ranking(*view));
            as_served.add_events(*view, rows, first, seam_of(*view), kDistantFuture);
          }
        });
    const Manifest::Source* const compaction = current.source_named(definition.name);
    if (store.read_log(definition.name, 0, 0).first > (compaction ? compaction->replay_from : 0)) {
      throw TryAgain("a compaction has trimmed the log of source {}", quote(definition.name));
    }
  }

 private:
  Instant modified_at(size_t file) const { return floor_div(source_.data.files()[file].modified, 1000); }

  Instant seam_of(const View& view) const {
    return view.definition.is_batch_only() && source_.definition.has_history() ? kDistantFuture : history_until_;
  }

  static Vector<Word> ranks_of(const LogCursor::Run& run, LogPosition entry, const Ranking& ranking) {
    Vector<Word> ranks;
    ranks.reserve(run.batch.rows);
    for (const size_t end : run.entry_ends) {
      for (uint64_t row = 0; ranks.size() < end; ++row) ranks.push_back(ranking.first_with({entry, row}));
      ++entry;
    }
    return ranks;
  }

  const Source& source_;
  std::vector<const View*> views_;
  Ranking streamed_;
  Ranking batched_;
  Vector<Instant> cutoffs_;
  Instant history_until_;
  Instant history_end_ = kDistantPast;  // Just past its newest event that is not in the future.
};

}  // namespace

Instant history_until(const SourceDefinition& source, Instant cutoff, const Manifest& current) {
  if (!source.has_history()) return kDistantPast;
  const Manifest::Source* const compaction = current.source_named(source.name);
  return std::max(cutoff, compaction ? compaction->trimmed_before : kDistantPast);
}

Replay replay(Plan& plan, const Service& service, const arrow::Table& vectors, const Store& store,
              const Manifest& current, size_t memory_limit, Progress& progress) {
  std::map<size_t, SourceReplay> sources;
  for (const JoinDefinition& join : service.definition.joins) {
    const View& view = plan.view(join.view);
    sources.try_emplace(view.definition.source, view.source, vectors, current).first->second.add_view(view);
  }

  Schema schema;
  const Batch rows = spine_rows(service, vectors, schema);
  const Spine spine(plan, service,
                    {.table = arrow::Table::Make(to_arrow(schema), rows.columns), .timestamp = served::kAt});
  Joins as_served(plan, service, spine, Arrivals::kReplayed);
  Joins plain(plan, service, spine, Arrivals::kIgnored);
  const auto ranks_for = [&](const View& view) { return sources.at(view.definition.source).ranking(view).ranks(); };
  constexpr size_t kChunkRows = size_t{1} << 14;
  parallel_for((rows.rows + kChunkRows - 1) / kChunkRows, [&](size_t chunk) {
    const size_t first = chunk * kChunkRows;
    const Batch part = rows.slice(first, std::min(kChunkRows, rows.rows - first));
    for (Joins* joins : {&as_served, &plain}) joins->add_rows(part, first, ranks_for);
  });

  Replay result;
  for (auto& [index, source] : sources) {
    result.evidence[index] = source.read_history(as_served, plain, memory_limit, progress);
    source.read_log(as_served, plain, store, current);
  }
  try {
    result.as_served = as_served.run(memory_limit, progress);
  } catch (const DataError& error) {
    throw Incomputable("{}", error.what());
  }
  try {
    result.plain = plain.run(memory_limit, progress);
  } catch (const DataError& error) {
    result.plain_failure = error.what();
  }
  return result;
}

}  // namespace tilesaw
