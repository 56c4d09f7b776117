#include "explain/from_store.h"

#include "explain/subject.h"
#include "explain/values.h"
#include "online/feature_trace.h"

namespace tilesaw {
namespace {

// Lists what a read merges for one feature.
struct Listing {
  void add_tiles(const WindowTrace& merged, Explanation::Contents& window) const {
    const auto add = [&](std::span<const TracedTile> tiles, bool is_compacted, Instant from, Instant to) {
      for (const TracedTile& tile : tiles) {
        if (window.tiles.size() == limit) {
          ++window.more_tiles;
          continue;
        }
        window.tiles.push_back({.is_compacted = is_compacted,
                                .span = {std::max(tile.start, from), std::min({tile.end, to, window.span.end})},
                                .value = value_of_tile(feature.operation, tile.bytes)});
      }
    };
    add(merged.compacted, true, kDistantPast, source.compaction().cutoff);
    add(merged.settled, false, source.first_streamed(), trace.settled_before);
    add(merged.subtotals, false, kDistantPast, kDistantFuture);
  }

  void add_events(const WindowTrace& merged, Explanation::Contents& window) const {
    size_t left = 0;
    for (const EventRows& run : merged.events) left += run.size();
    window.more_events = left - std::min(left, limit);
    for (const EventRows& run : merged.events) {
      for (const TimedRow& event : run.index) {
        if (left-- <= limit)
          window.events.push_back(describe_event(trace.state.layout, feature, event.time, run.row(event)));
      }
    }
  }

  const FeatureTrace& trace;
  const OnlineSource& source;
  const Feature& feature;
  size_t limit;
};

Explanation::Aggregation describe(const Subject& subject, const Subject::Aggregate& aggregate, const Epoch& epoch,
                                  const JoinReader& join, const FeatureTrace& trace, Instant at) {
  Explanation::Aggregation aggregation = subject.outline(aggregate, join.view(), trace.rule, at, trace.edge);
  aggregation.stored = describe_stored(epoch, join.source(), at);
  aggregation.stored->edges = trace.state.edges;
  const Listing listing{.trace = trace,
                        .source = join.source(),
                        .feature = join.view().features[aggregate.feature],
                        .limit = subject.limit()};
  for (auto window = aggregation.windows.begin(); const WindowTrace& merged : trace.windows) {
    listing.add_tiles(merged, *window);
    listing.add_events(merged, *window++);
  }
  return aggregation;
}

std::string reason_for(const Answer& answer, size_t output) {
  const auto found = std::ranges::find(answer.unavailable, output, &Answer::Unavailable::feature);
  return found == answer.unavailable.end() ? "" : answer.reasons[found->reason];
}

}  // namespace

Explanation::Stored describe_stored(const Epoch& epoch, const OnlineSource& source, Instant at) {
  Explanation::Stored stored{.caught_up = source.caught_up(at)};
  const Manifest::Source& compaction = source.compaction();
  if (compaction.name.empty()) return stored;
  stored.compacted_at = epoch.manifest().compacted_at;
  if (compaction.cutoff > kDistantPast) stored.cutoff = compaction.cutoff;
  stored.horizon = compaction.horizon;
  return stored;
}

StoreExplanation explain_from_store(Engine& engine, const Question& question) {
  // A plain read finds the epoch and catches it up. The one that is explained shares its hold on the heads with the
  // traces, so that no event comes between them.
  std::optional<Subject> subject;
  const Engine::Reply first = engine.read(
      question.service,
      [&](const ServiceReader& reader) { return subject.emplace(engine.definitions(), reader, question).given(); },
      question.when);
  const ServiceReader& reader = *first.service;
  ServiceReader::Request request = reader.prepare(subject->given());
  reader.fetch(request, {&first.answer.at, 1});

  auto heads = first.epoch->hold_heads();
  const Instant at = question.when.at.value_or(wall_clock());
  Answer answer = reader.read_views(request, {&at, 1}, question.when.edge);
  std::vector<Explanation::Aggregation> aggregations;
  std::string why_history;
  for (const Subject::Aggregate& aggregate : subject->aggregates()) {
    const JoinReader& join = reader.joins()[aggregate.join];
    const FeatureTrace trace = join.trace(request.fetched[aggregate.join], aggregate.position, at, question.when.edge);
    aggregations.push_back(describe(*subject, aggregate, *first.epoch, join, trace, at));
    if (trace.is_left_to_history && why_history.empty()) why_history = reason_for(answer, aggregate.output);
  }
  heads.unlock();

  reader.derive(request, answer);
  const auto outcome = [&](size_t output) -> Subject::Outcome {
    return {answer.take_feature(output), reason_for(answer, output)};
  };
  return {subject->conclude(at, std::move(aggregations), outcome), why_history};
}

}  // namespace tilesaw
