#include "online/online_source.h"

#include <ranges>

#include "base/names.h"
#include "base/parallel.h"
#include "base/sort.h"

namespace tilesaw {
namespace {

// Larger batches fall out of the caches.
constexpr size_t kRowsAtOnce = size_t{1} << 17;

LogMark mark_at(const LogCursor::Run& run, LogPosition first_entry, size_t row) {
  const size_t entries = std::ranges::upper_bound(run.entry_ends, row) - run.entry_ends.begin();
  return {.entry = first_entry + entries, .row = row - (entries ? run.entry_ends[entries - 1] : 0)};
}

}  // namespace

OnlineView::OnlineView(const View& view, const Manifest& manifest, const Manifest::Source* source,
                       std::optional<Duration> lookback)
    : layout(view), head(layout, source ? source->horizon : kDistantFuture, lookback) {
  // Views of the same events differ in their features, so each takes the table that has most of its own.
  absl::flat_hash_set<Fingerprint> own;
  for (const Feature& feature : view.features) {
    for (const Fingerprint tiles : fingerprint_tiles(view, feature)) own.insert(tiles);
    if (is_batch_only()) own.insert(fingerprint_values(view, feature));
  }
  const Fingerprint fingerprint = fingerprint_view(view);
  // Batch-only tables of the same features may differ in their schedules.
  const auto count_own_edges = [&, &rule = view.definition.edge](const Manifest::Table& candidate) {
    size_t count = 0;
    for (const Instant time : {source->cutoff, manifest.compacted_at}) {
      const Instant edge = rule.at(time, std::nullopt);
      count +=
          std::ranges::contains(candidate.edges, edge) + std::ranges::contains(candidate.edges, edge + rule.schedule);
    }
    return count;
  };
  std::tuple<size_t, bool, size_t, bool> best;
  for (size_t index = 0; source && index < manifest.tables.size(); ++index) {
    const Manifest::Table& candidate = manifest.tables[index];
    if (candidate.fingerprint != fingerprint) continue;
    decltype(stored) found;
    for (size_t track = 0; track < candidate.columns.size(); ++track) {
      for (size_t column = 0; const Fingerprint tiles : candidate.columns[track]) {
        if (own.contains(tiles)) found.try_emplace(tiles, Layout::Place{.track = track, .column = column});
        ++column;
      }
    }
    const std::tuple likeness(found.size(), candidate.definition == view.definition.text, count_own_edges(candidate),
                              same_name(candidate.view, view.definition.name));
    if (likeness <= best) continue;
    best = likeness;
    stored = std::move(found);
    table = index;
    edges = candidate.edges;
  }
}

std::optional<Layout::Place> OnlineView::locate(Fingerprint fingerprint) const {
  const auto found = stored.find(fingerprint);
  return found == stored.end() ? std::nullopt : std::optional(found->second);
}

void OnlineView::spoil(const std::string& cause, size_t column) {
  const View& view = layout.view;
  const auto uses = [&](size_t output) { return view.program.lineage(output).columns.contains(column); };
  const auto uses_input = [&](std::optional<size_t> input) { return input && uses(view.inputs[*input].output); };
  is_spoilt |= column == kEveryColumn || column == view.source.sequence ||
               view.program.filter_lineage().columns.contains(column) ||
               std::ranges::any_of(std::views::iota(size_t{0}, view.key_types.size()), uses);
  faults.resize(view.features.size());
  for (size_t index = 0; const Feature& feature : view.features) {
    std::string& fault = faults[index++];
    const bool is_affected = is_spoilt || uses_input(feature.input) || uses_input(feature.bucket);
    if (is_affected && fault.empty()) fault = "a logged event cannot be used: " + cause;
  }
}

OnlineSource::OnlineSource(Plan& plan, size_t index, const Store& store, const Manifest& manifest, bool keeps_events)
    : OnlineSource(plan, index, store, manifest, manifest.find(plan.definitions(), index),
                   keeps_events ? std::nullopt : std::optional(plan.definitions().sources[index].online.lookback)) {}

OnlineSource::OnlineSource(Plan& plan, size_t index, const Store& store, const Manifest& manifest,
                           const Manifest::Source* compacted, std::optional<Duration> lookback)
    : source_(plan.source(index)),
      store_(store),
      plans_(plan.views_of(index)),
      compaction_(compacted ? *compacted : Manifest::Source()),
      times_(compaction_.watermark, lookback),
      cursor_(store, source_.definition, source_.data.schema(), needed_columns(source_, plans_)) {
  for (const View* view : plans_) {
    views_.emplace_back(*view, manifest, compacted, lookback);
    std::set<size_t>& columns = key_columns_.emplace_back();
    for (size_t key = 0; key < view->key_types.size(); ++key) columns.merge(view->program.lineage(key).columns);
  }
  is_all_in_log_ = !compacted && !source_.definition.has_history();
  if (compacted) next_ = compacted->replay_from;
  if (is_all_in_log_) next_ = store.read_log(source_.definition.name, 0, 0).first;
  applied_ = {.entry = next_.value_or(0)};
}

std::optional<Instant> OnlineSource::caught_up(Instant time) const {
  const Instant newest =
      std::min(times_.watermark(time).value_or(kDistantPast), std::max(backlog_, compaction_.watermark));
  return newest == kDistantPast ? std::nullopt : std::optional(newest);
}

bool OnlineSource::follow(const Exclusively& exclusively) {
  for (LogPosition end = LogCursor::kEnd; next_ && *next_ < end;) {
    const bool is_past_seam = *next_ >= compaction_.seam;
    LogSlice slice = store_.read_log(source_.definition.name, *next_, is_past_seam ? end : compaction_.seam);
    if (slice.first > *next_) return false;
    if (stamp_ && (slice.end < *next_ || (slice.stamp_before && slice.stamp_before != stamp_))) return false;
    if (!slice.entries.empty()) stamp_ = slice.stamp;
    const auto told = std::pair(Loss::latest(slice.notices, first_streamed()), backlog::from(slice.notices));
    if (told != std::pair(loss_, backlog_)) exclusively([&] { std::tie(loss_, backlog_) = told; });
    end = std::min(end, slice.end);
    if (slice.entries.empty()) continue;
    const LogPosition position = std::exchange(*next_, *next_ + slice.entries.size());
    add(std::move(slice), position, is_past_seam ? kDistantPast : compaction_.cutoff, exclusively);
  }
  return true;
}

void OnlineSource::add(LogSlice slice, LogPosition position, Instant from, const Exclusively& exclusively) {
  // An event that cannot be added leaves a head incomplete for good, and reads must say so.
  const auto or_spoil = [&](std::ranges::range auto&& views, auto step) {
    try {
      step();
    } catch (const std::exception& error) {
      exclusively([&] {
        for (OnlineView& view : views) view.spoil(error.what(), OnlineView::kEveryColumn);
      });
    }
  };
  const auto add_rows = [&](const SourceRows& rows, LogMark end) {
    std::vector<std::optional<ViewHead::Additions>> additions(views_.size());
    for (size_t i = 0; OnlineView& view : views_) {
      const bool is_read = !view.is_batch_only() && (view.table || is_all_in_log_) && !view.is_spoilt &&
                           !(view.wanted && view.wanted->empty());
      or_spoil(std::span(&view, 1), [&] {
        if (is_read) additions[i].emplace(view.layout, rows, from, view.wanted ? &*view.wanted : nullptr);
      });
      ++i;
    }
    Vector<Instant> times = rows.times;
    if (!std::ranges::is_sorted(times)) sort(times);
    exclusively([&] {
      for (size_t i = 0; i < views_.size(); ++i) {
        if (additions[i]) views_[i].head.add(*additions[i]);
      }
      times_.add({std::ranges::lower_bound(times, from), times.end()});
      applied_ = end;
    });
    for (size_t i = 0; i < views_.size(); ++i) {
      if (!additions[i] || !views_[i].changed) continue;
      for (const Key& key : additions[i]->keys()) views_[i].changed->emplace(key.bytes);
    }
    events_followed_ += times.size();
  };
  or_spoil(views_, [&] {
    const LogCursor::Run run = cursor_.decode(std::move(slice));
    for (const auto& [column, cause] : run.faults) {
      exclusively([&] {
        for (OnlineView& view : views_) view.spoil(cause, column);
      });
    }
    for (size_t first = 0; first < run.batch.rows; first += kRowsAtOnce) {
      const auto times = std::span(run.times).subspan(first, std::min(kRowsAtOnce, run.batch.rows - first));
      add_rows(SourceRows(source_, run.batch.slice(first, times.size()), {times.begin(), times.end()}),
               mark_at(run, position, first + times.size()));
    }
  });
}

}  // namespace tilesaw
