#include "backfill/training_set.h"
#include "distributed/cargo.h"
#include "distributed/round.h"
#include "offline/partitioning.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

constexpr size_t kTypicalFeatureBytes = 32;

size_t channel_of(size_t view) { return Round::kRowChannel + 1 + view; }

// The service with only these joins' features, and none derived.
Service part_of(const Round::Context& context, std::span<const JoinDefinition* const> joins) {
  const Service& whole = context.service;
  Service part{.definition = whole.definition,
               .scope = {whole.inputs().begin(), whole.inputs().end()},
               .input_count = whole.input_count};
  for (const JoinDefinition* join : joins) {
    for (const size_t feature : join->features) {
      part.scope.push_back({.name = context.plan.definitions().output_name(*join, feature),
                            .type = context.plan.view(join->view).features[feature].type});
    }
  }
  return part;
}

class JoinRound final : public Round {
 public:
  JoinRound(const Context& context, std::shared_ptr<arrow::Table> rows, std::vector<const JoinDefinition*> joins,
            std::map<size_t, size_t> watermarks)
      : tasks_(context.tasks),
        joins_(std::move(joins)),
        watermarks_(std::move(watermarks)),
        service_(part_of(context, joins_)),
        spine_(context.plan, service_, with_table(context.spine, std::move(rows))) {
    for (const JoinDefinition* join : joins_) views_[join->view] = &context.plan.view(join->view);
  }

  std::map<size_t, std::vector<const View*>> sources() const override {
    std::map<size_t, std::vector<const View*>> sources;
    for (const auto& [index, view] : views_) sources[view->definition.source].push_back(view);
    return sources;
  }

  std::vector<Type> added() const override {
    std::vector<Type> types;
    for (const Field& feature : service_.outputs()) types.push_back(feature.type);
    return types;
  }

  Vector<Row> route(const Batch& rows) const override {
    const Column keys = keys_of(rows);
    Vector<Row> tasks = route_keys(keys, tasks_);
    if (!keys.has_nulls()) return tasks;
    // Any task can answer a null key, so they are spread out.
    const Vector<Row> by_time = route_keys(Column::of(spine_.times(rows)), tasks_);
    for (size_t row = 0; row < rows.rows; ++row) tasks[row] = keys.is_valid(row) ? tasks[row] : by_time[row];
    return tasks;
  }

  void pack(size_t source, const SourceRows& rows, Outbox& outbox) const override {
    for (const auto& [index, view] : views_) {
      if (view->definition.source == source) pack_events(*view, rows, channel_of(index), tasks_, outbox);
    }
  }

  void run(Inbox& inbox, size_t memory_limit, Writer& writer) const override {
    std::map<size_t, ViewHistory> histories;  // By channel.
    std::deque<Join> joins;
    for (const JoinDefinition* join : joins_) {
      const View& view = *views_.at(join->view);
      const auto [history, is_new] = histories.try_emplace(channel_of(join->view), view, inbox.partitions(),
                                                           ViewHistory::kAllKeys, 0, arrivals_of(view.source));
      joins.emplace_back(*join, history->second, nullptr);
    }

    SpineChunks chunks;
    const size_t chunk_rows =
        choose_batch_rows(spine_.data(), kTypicalFeatureBytes * service_.outputs().size(), memory_limit);
    inbox.drain([&](const Mail& mail) {
      if (mail.channel != kRowChannel) return unpack_events(mail, histories.at(mail.channel));
      const Batch rows = unpack_rows(mail, spine_.data().schema());
      for (size_t first = 0; first < rows.rows; first += chunk_rows) {
        add_rows(rows.slice(first, std::min(chunk_rows, rows.rows - first)), mail.position + first, chunks, joins);
      }
    });

    Progress progress;
    for (size_t i = 0; i < joins.size(); ++i) {
      const bool is_last_use =
          !std::ranges::contains(std::span(joins_).subspan(i + 1), joins_[i]->view, &JoinDefinition::view);
      joins[i].run(chunks.size(), is_last_use, progress);
    }
    FeatureColumns features(joins, chunks);
    write_training_set(
        {.service = service_, .spine = spine_, .chunks = chunks, .features = features, .with_spine = true},
        choose_batch_bytes(memory_limit), writer, progress);
  }

 private:
  Column keys_of(const Batch& rows) const { return spine_.keys(rows, *joins_[0], *views_.at(joins_[0]->view)); }

  void add_rows(const Batch& rows, Dataset::Position position, SpineChunks& chunks, std::deque<Join>& joins) const {
    const Column keys = keys_of(rows);
    const Vector<Instant> times = spine_.times(rows);
    const size_t chunk = chunks.add(rows, position);
    for (Join& join : joins) {
      const ViewDefinition& view = join.view().definition;
      if (view.edge.kind != LeadingEdge::Kind::kLatestEventTime) {
        join.add_rows(keys, times, times, chunk, position);
        continue;
      }
      // A join without watermarks takes these edges as they are.
      Vector<Instant> edges = from_arrow(rows.columns[watermarks_.at(view.source)]).words;
      for (size_t row = 0; row < rows.rows; ++row) edges[row] = view.edge.at(times[row], edges[row]);
      join.add_rows(keys, edges, times, chunk, position);
    }
  }

  size_t tasks_;
  std::vector<const JoinDefinition*> joins_;
  std::map<size_t, size_t> watermarks_;
  Service service_;
  Spine spine_;
  std::map<size_t, const View*> views_;
};

}  // namespace

std::unique_ptr<Round> make_join_round(const Round::Context& context, std::shared_ptr<arrow::Table> rows,
                                       std::vector<const JoinDefinition*> joins, std::map<size_t, size_t> watermarks) {
  return std::make_unique<JoinRound>(context, std::move(rows), std::move(joins), std::move(watermarks));
}

}  // namespace tilesaw
