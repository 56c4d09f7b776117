#include "distributed/backfill.h"

#include <numeric>

#include <arrow/table.h>

#include "backfill/training_set.h"
#include "base/names.h"
#include "base/status.h"
#include "distributed/cargo.h"
#include "distributed/stand_ins.h"
#include "offline/partitioning.h"

namespace tilesaw {
namespace {

bool share_key(Plan& plan, const JoinDefinition& a, const JoinDefinition& b) {
  return std::ranges::equal(a.spine_keys, b.spine_keys, {}, &Marked::text, &Marked::text) &&
         std::ranges::equal(plan.view(a.view).key_types, plan.view(b.view).key_types,
                            [](const Type& first, const Type& second) { return first->Equals(second); });
}

std::vector<std::vector<const JoinDefinition*>> group_by_key(Plan& plan, const ServiceDefinition& service) {
  std::vector<std::vector<const JoinDefinition*>> groups;
  for (const JoinDefinition& join : service.joins) {
    const auto found =
        std::ranges::find_if(groups, [&](const auto& group) { return share_key(plan, *group[0], join); });
    (found == groups.end() ? groups.emplace_back() : *found).push_back(&join);
  }
  // Features travel through all later rounds, so the most come last.
  std::ranges::stable_sort(groups, {}, [](const auto& group) {
    return std::ranges::fold_left(group, size_t{0}, [](size_t sum, auto* join) { return sum + join->features.size(); });
  });
  return groups;
}

}  // namespace

// Passes on a round's rows as they are made. Their order means nothing.
class DistributedBackfill::Handover final : public Writer {
 public:
  Handover(const DistributedBackfill& backfill, size_t next, const TaskIo& io)
      : backfill_(backfill), next_(next), io_(io) {}

  OrderedStep encode(const Batch& rows) override {
    next_ < backfill_.rounds() ? backfill_.send_rows(next_, rows, io_) : backfill_.send_result(rows, io_);
    return [] {};
  }
  void finish() override {}

 private:
  const DistributedBackfill& backfill_;
  size_t next_;
  const TaskIo& io_;
};

DistributedBackfill::DistributedBackfill(Definitions definitions, const std::string& service, const SpineOptions& spine,
                                         size_t tasks)
    : definitions_(std::move(definitions)),
      plan_(definitions_, true),
      service_(plan_.service(definitions_.service(service))),
      spine_(plan_, service_, spine),
      context_{.plan = plan_, .service = service_, .spine = spine, .tasks = tasks} {
  plan_rounds();
}

void DistributedBackfill::plan_rounds() {
  Schema carried = spine_.data().schema();
  const auto rows = [&] { return check(arrow::Table::MakeEmpty(to_arrow(carried))); };
  const auto add = [&](std::unique_ptr<Round> round) {
    for (const Type& type : round->added()) carried.push_back({fmt::format("__tilesaw_{}", carried.size()), type});
    rounds_.push_back(std::move(round));
  };

  const std::vector<JoinDefinition>& joins = service_.definition.joins;
  std::map<size_t, size_t> watermarks;
  for (const JoinDefinition& join : joins) {
    const ViewDefinition& view = definitions_.views[join.view];
    const SourceDefinition& source = definitions_.sources[view.source];
    if (!source.has_history() && !source.stand_in) {
      source.mark.fail("source {} has no `path`, `query` or `data`, nor a log; `store` says where that is",
                       quote(source.name));
    }
    if (view.edge.kind == LeadingEdge::Kind::kLatestEventTime &&
        watermarks.emplace(view.source, carried.size()).second) {
      add(make_watermark_round(context_, rows(), view.source));
    }
  }
  first_columns_.resize(joins.size());
  for (const auto& group : group_by_key(plan_, service_.definition)) {
    for (size_t next = carried.size(); const JoinDefinition* join : group) {
      first_columns_[join - joins.data()] = std::exchange(next, next + join->features.size());
    }
    add(make_join_round(context_, rows(), group, watermarks));
  }
}

std::map<size_t, std::vector<size_t>> DistributedBackfill::reads(size_t round) {
  std::map<size_t, std::vector<size_t>> columns;
  for (const auto& [source, views] : rounds_.at(round)->sources()) {
    columns[source] = needed_columns(plan_.source(source), views);
  }
  return columns;
}

void DistributedBackfill::send_spine(const std::string& name, const TaskIo& io) const {
  const Dataset data(open_feed(spine_.data().schema(), io.feed, name));
  std::vector<size_t> all(data.schema().size());
  std::ranges::iota(all, 0);
  data.scan(all, choose_batch_rows(data, 0, io.memory_limit), [&](Batch rows, Dataset::Position /*position*/) {
    // All that can be wrong with a row shows now, while its place is known.
    spine_.times(rows);
    for (size_t input = 0; input < service_.definition.request.size(); ++input) spine_.input(rows, input);
    for (const JoinDefinition& join : service_.definition.joins) spine_.keys(rows, join, context_.plan.view(join.view));
    spine_.conform(rows);
    send_rows(0, rows, io);
  });
}

void DistributedBackfill::send_events(size_t round, size_t source, const TaskIo& io) {
  const Round& reader = *rounds_.at(round);
  const Source& opened = plan_.source(source);
  scan_source(
      opened, reader.sources().at(source), choose_batch_rows(opened.data, 0, io.memory_limit),
      [&](const SourceRows& rows, Dataset::Position /*position*/) {
        Outbox outbox;
        reader.pack(source, rows, outbox);
        outbox.send(io);
      },
      Arrivals::kReplayed);
}

void DistributedBackfill::run_round(size_t round, const TaskIo& io) const {
  Inbox inbox(io.feed);
  Handover handover(*this, round + 1, io);
  rounds_.at(round)->run(inbox, io.memory_limit, handover);
}

void DistributedBackfill::send_rows(size_t round, const Batch& rows, const TaskIo& io) const {
  Outbox outbox;
  pack_rows(rows, rounds_[round]->route(rows), Round::kRowChannel, context_.tasks, outbox);
  outbox.send(io);
}

void DistributedBackfill::send_result(const Batch& rows, const TaskIo& io) const {
  Batch scope{
      .columns = std::vector<Array>(service_.input_count), .rows = rows.rows, .origin = {.name = "a task's rows"}};
  for (size_t index = 0; const JoinDefinition& join : service_.definition.joins) {
    std::ranges::copy(std::span(rows.columns).subspan(first_columns_[index++], join.features.size()),
                      std::back_inserter(scope.columns));
  }
  add_derived(service_, spine_, rows, scope);
  std::vector<Array> columns = rows.columns;
  columns.resize(spine_.data().schema().size());
  std::ranges::copy(std::span(scope.columns).subspan(service_.input_count), std::back_inserter(columns));
  io.deliver(arrow::RecordBatch::Make(to_arrow(output_schema()), static_cast<int64_t>(rows.rows), std::move(columns)));
}

}  // namespace tilesaw
