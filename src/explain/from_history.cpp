#include "explain/from_history.h"

#include <ranges>

#include <arrow/array/util.h>
#include <arrow/table.h>

#include "backfill/backfill.h"
#include "base/status.h"
#include "explain/key_history.h"
#include "explain/subject.h"
#include "online/feature_trace.h"
#include "read/table_reader.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

using Aggregates = std::span<const Subject::Aggregate>;

class HistoryJob {
 public:
  // These outlive it.
  HistoryJob(Plan& plan, const Question& question, Instant at, size_t memory_limit, Progress& progress)
      : plan_(plan),
        reader_(plan.service(plan.definitions().service(question.service)), {}),
        subject_(plan.definitions(), reader_, question),
        at_(at),
        memory_limit_(memory_limit),
        progress_(progress) {}

  Explanation run() {
    const std::vector<Array> values = backfill();
    std::vector<Explanation::Aggregation> aggregations;
    for (const Aggregates of_join : by_join()) std::ranges::move(describe(of_join), std::back_inserter(aggregations));
    Explanation explanation = subject_.conclude(at_, std::move(aggregations),
                                                [&](size_t output) { return Subject::Outcome{values[output]}; });
    explanation.is_from_history = true;
    return explanation;
  }

 private:
  const Service& service() const { return reader_.service(); }

  std::vector<Aggregates> by_join() const {
    const auto share_join = [](const Subject::Aggregate& a, const Subject::Aggregate& b) { return a.join == b.join; };
    return subject_.aggregates() | std::views::chunk_by(share_join) | std::ranges::to<std::vector<Aggregates>>();
  }

  // Has a column for each of the aggregates, and computes no other feature.
  std::shared_ptr<arrow::Table> backfill_aggregates() const {
    Definitions definitions = plan_.definitions();
    ServiceDefinition narrow{.name = service().definition.name};
    for (const Aggregates of_join : by_join()) {
      JoinDefinition& join = narrow.joins.emplace_back(service().definition.joins[of_join[0].join]);
      join.features.clear();
      for (const Subject::Aggregate& aggregate : of_join) join.features.push_back(aggregate.feature);
    }
    definitions.services = {narrow};

    GivenRows row;
    row.add(Source::kExactTime, to_arrow(Column::of({at_}), arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")));
    for (const Field& input : service().inputs()) row.add(input.name, subject_.input(input.name));
    const SpineOptions spine{.table = arrow::Table::Make(to_arrow(row.schema), row.batch.columns),
                             .timestamp = Source::kExactTime};
    return backfill_to_table(definitions, {.spine = spine, .memory_limit = memory_limit_}, progress_);
  }

  // The service's outputs. Only those that the subject uses are to be trusted.
  std::vector<Array> backfill() const {
    Batch scope = reader_.prepare(subject_.given()).inputs;
    const auto features = std::span(scope.columns).subspan(service().input_count);
    for (size_t output = 0; output < features.size(); ++output) {
      features[output] = check(arrow::MakeArrayOfNull(reader_.outputs()[output].type, 1));
    }
    const auto table = subject_.aggregates().empty() ? nullptr : backfill_aggregates();
    for (int column = 0; const Subject::Aggregate& aggregate : subject_.aggregates()) {
      features[aggregate.output] = contiguous(*table->column(column++));
    }
    std::vector<Array> values(features.begin(), features.end());
    if (subject_.is_derived()) std::ranges::copy(service().derived->run(scope).outputs, std::back_inserter(values));
    return values;
  }

  Column key_for(const JoinDefinition& join, const View& view) const {
    std::vector<Array> parts;
    for (const Marked& key : join.spine_keys) parts.push_back(subject_.input(key.text));
    return make_key(parts, view.key_types, view.program.outputs(), 1, subject_.given().batch.origin);
  }

  std::vector<Explanation::Aggregation> describe(Aggregates of_join) const {
    const JoinDefinition& join = service().definition.joins[of_join[0].join];
    const View& view = plan_.view(join.view);
    KeyHistory history(view, at_, memory_limit_, progress_);
    const Instant edge = history.find_edge();
    std::vector<Explanation::Aggregation> aggregations;
    Explanation::Span reach{.start = kDistantFuture, .end = kDistantPast};
    for (const Subject::Aggregate& aggregate : of_join) {
      aggregations.push_back(subject_.outline(aggregate, view, view.definition.edge, at_, edge));
      for (const Explanation::Contents& window : aggregations.back().windows) {
        reach = {std::min(reach.start, window.span.start), std::max(reach.end, window.span.end)};
      }
    }
    history.read(key_for(join, view), reach);
    for (size_t i = 0; i < of_join.size(); ++i) {
      for (Explanation::Contents& window : aggregations[i].windows) {
        history.list(view.features[of_join[i].feature], subject_.limit(), window);
      }
    }
    return aggregations;
  }

  Plan& plan_;
  ServiceReader reader_;  // Of no store, so it only takes inputs.
  Subject subject_;
  Instant at_;
  size_t memory_limit_;
  Progress& progress_;
};

}  // namespace

Explanation explain_from_history(Definitions definitions, const Question& question, const RunJob& run) {
  for (ViewDefinition& view : definitions.views) view.edge = edge_rule(view, question.when.edge);
  const Instant at = question.when.at.value_or(wall_clock());
  Explanation explanation;
  run([&](size_t memory_limit, Progress& progress) {
    explanation = with_inferred_types([&](bool infer_from_all) {
      Plan plan(definitions, infer_from_all);
      return HistoryJob(plan, question, at, memory_limit, progress).run();
    });
  });
  return explanation;
}

}  // namespace tilesaw
