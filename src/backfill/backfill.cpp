// A backfill reads the spine and then each source into partitions by key, sweeps each partition, and puts the results
// back in the spine's order.

#include "backfill/backfill.h"

#include <numeric>

#include "backfill/computation.h"
#include "backfill/training_set.h"
#include "base/names.h"
#include "offline/partitioning.h"
#include "write/table_writer.h"

namespace tilesaw {
namespace {

class Backfill {
 public:
  // These outlive it.
  Backfill(Plan& plan, const BackfillRequest& request, Reuse& reuse, Progress& progress)
      : plan_(plan),
        service_(plan_.service(plan.definitions().service(request.service))),
        spine_(plan_, service_, request.spine),
        memory_limit_(request.memory_limit),
        reuse_(reuse),
        progress_(progress) {
    for (const JoinDefinition& join : joins()) {
      const SourceDefinition& source = plan_.view(join.view).source.definition;
      if (!source.has_history() && !source.stand_in) {
        source.mark.fail("source {} has no `path` or `query` to backfill from, nor a log; --store says where that is",
                         quote(source.name));
      }
    }
  }

  const Service& service() const { return service_; }
  const Spine& spine() const { return spine_; }

  // Reads the spine first, since its keys and times decide what can be reused.
  Workload survey(bool with_spine) {
    SpineSurvey survey;
    read_spine(with_spine, true,
               [&](const Batch& batch, const Vector<Instant>& times, size_t /*chunk*/, Dataset::Position position) {
                 std::vector<Column> keys;
                 for (const JoinDefinition& join : joins())
                   keys.push_back(spine_.keys(batch, join, plan_.view(join.view)));
                 survey.add(keys, times, position);
               });
    return {plan_, service_.definition, survey, reuse_};
  }

  Summary run(Writer& writer, bool with_spine) {
    const bool may_reuse = std::ranges::any_of(
        joins(), [&](const JoinDefinition& join) { return reuse_.serves_backfills(plan_.view(join.view).source); });
    Workload workload = may_reuse ? survey(with_spine) : Workload(plan_, service_.definition);
    Computation computation(workload, spine_, reuse_, memory_limit_, progress_);
    if (!may_reuse) {
      read_spine(with_spine, false, std::bind_front(&Computation::add_rows, &computation));
    } else if (!workload.joins().empty()) {
      parallel_for(chunks_.size(), [&](size_t chunk) {
        const Batch batch = chunks_.get(chunk);
        computation.add_rows(batch, spine_.times(batch), chunk, chunks_.position(chunk));
      });
    }
    Summary summary = computation.run(chunks_.size());
    summary.rows = rows_;
    summary.features = service_.outputs().size();
    summary.reused_features = std::ranges::count_if(workload.outputs(), &Workload::Output::is_reused);
    summary.spilled_bytes += chunks_.spilled_bytes();

    progress_.begin("writing", rows_);
    FeatureColumns features(workload.outputs(), computation.joins(), chunks_, reuse_.cache());
    write_training_set(
        {.service = service_, .spine = spine_, .chunks = chunks_, .features = features, .with_spine = with_spine},
        choose_batch_bytes(memory_limit_), writer, progress_);
    return summary;
  }

 private:
  using AddRows = std::function<void(const Batch&, const Vector<Instant>& times, size_t chunk, Dataset::Position)>;

  const std::vector<JoinDefinition>& joins() const { return service_.definition.joins; }

  void read_spine(bool with_spine, bool keeps_keys, const AddRows& add_rows) {
    std::vector<size_t> all(spine_.data().schema().size());
    std::ranges::iota(all, 0);
    const bool keep_columns = with_spine || keeps_keys || service_.derived;
    size_t result_bytes = 0;
    for (const JoinDefinition& join : joins()) result_bytes += result_bytes_per_row(join, plan_.view(join.view));
    progress_.begin("reading the spine", spine_.data().estimated_rows());
    const auto add = [&](const Batch& batch, Dataset::Position position) {
      const Vector<Instant> times = spine_.times(batch);
      // A wrong request input fails now, before the long work.
      for (size_t input = 0; input < service_.definition.request.size(); ++input) spine_.input(batch, input);
      add_rows(batch, times, chunks_.add(keep_columns ? batch : Batch{.rows = batch.rows}, position), position);
      progress_.done += batch.rows;
    };
    try {
      spine_.data().scan(with_spine ? all : spine_.needed_columns(),
                         choose_batch_rows(spine_.data(), result_bytes, memory_limit_), add);
    } catch (const DataError&) {
      // The spine is read as the sources are, so the cause may be a setting or an inferred type of theirs.
      check_sources();
      throw;
    }
    rows_ = progress_.done;
  }

  void check_sources() const {
    for (const JoinDefinition& join : joins()) {
      const View* const view = &plan_.view(join.view);
      scan_source(view->source, std::span(&view, 1), choose_batch_rows(view->source.data, 0, memory_limit_),
                  [](const SourceRows&, Dataset::Position) {});
    }
  }

  Plan& plan_;
  Service service_;
  Spine spine_;
  size_t memory_limit_;
  Reuse& reuse_;
  Progress& progress_;
  SpineChunks chunks_;
  size_t rows_ = 0;
};

auto with_backfill(Definitions definitions, const BackfillRequest& request, Progress& progress, auto job) {
  return with_fresh_starts([&](bool infer_from_all, Cache::Use use) {
    Plan plan(definitions, infer_from_all);
    Reuse reuse(definitions, request.reuse, use, request.memory_limit, progress);
    Backfill backfill(plan, request, reuse, progress);
    return job(backfill);
  });
}

}  // namespace

Summary backfill_to_file(const Definitions& definitions, BackfillRequest request, const SpineOutput& output,
                         Progress& progress) {
  request.spine.kept_text = output.kept_text();
  return with_backfill(definitions, request, progress, [&](Backfill& backfill) {
    Summary summary;
    output.write(definitions, backfill.spine(), [&](Writer& writer) { summary = backfill.run(writer, true); });
    return summary;
  });
}

std::shared_ptr<arrow::Table> backfill_to_table(const Definitions& definitions, const BackfillRequest& request,
                                                Progress& progress) {
  return with_backfill(definitions, request, progress, [&](Backfill& backfill) {
    TableWriter writer(backfill.service().outputs());
    backfill.run(writer, false);
    return writer.table();
  });
}

std::vector<PlannedFeature> plan_backfill(Plan& plan, const BackfillRequest& request, Reuse& reuse,
                                          Progress& progress) {
  Backfill backfill(plan, request, reuse, progress);
  const Workload workload = backfill.survey(false);
  const Schema outputs = backfill.service().outputs();
  std::vector<PlannedFeature> features;
  for (const Workload::Output& output : workload.outputs())
    features.push_back({outputs[features.size()].name, output.is_reused});
  return features;
}

}  // namespace tilesaw
