#include "offline/validate.h"

#include "base/parallel.h"
#include "offline/join.h"
#include "offline/partitioning.h"
#include "plan/footprint.h"

namespace tilesaw {
namespace {

constexpr size_t kBatchRows = 1 << 15;

size_t check_rows(Plan& plan, size_t index, Progress& progress) {
  const Source& source = plan.source(index);
  const std::vector<const View*> views = plan.views_of(index);
  // Only conflicts between duplicates need the events side by side.
  std::deque<ViewHistory> histories;
  const size_t partitions = choose_partition_count(source.data.estimated_rows(), source.data.estimated_bytes());
  for (const View* view : views) {
    if (source.id) histories.emplace_back(*view, partitions, 0, 0, arrivals_of(source));
  }

  progress.begin("reading events", source.data.estimated_rows());
  scan_source(
      source, views, kBatchRows,
      [&](const SourceRows& rows, Dataset::Position position) {
        for (size_t i = 0; i < views.size(); ++i) {
          source.id ? histories[i].add(rows, position) : void(ViewEvents(*views[i], rows));
        }
        progress.done += rows.times.size();
      },
      Arrivals::kReplayed);
  const size_t rows = progress.done;
  const JoinDefinition no_features;
  for (ViewHistory& history : histories) Join(no_features, history, nullptr).run(0, true, progress);
  return rows;
}

Validation::Service describe(Plan& plan, const ServiceDefinition& definition) {
  const Schema outputs = plan.service(definition).outputs();
  Validation::Service service{.name = definition.name};
  for (const Field& output : outputs) service.features.push_back({.name = output.name, .type = type_name(output.type)});

  auto next = service.features.begin();
  for (const JoinDefinition& join : definition.joins) {
    const View& view = plan.view(join.view);
    for (const Footprint& footprint : footprints(view, join.features)) {
      if (footprint.shares_with) next->shares_with = plan.definitions().output_name(join, *footprint.shares_with);
      next->grows_with = footprint.grows_with;
      next++->bytes_per_key = footprint.bytes;
    }
  }
  return service;
}

}  // namespace

Validation validate(const Definitions& definitions, Progress& progress) {
  return with_inferred_types([&](bool infer_from_all) {
    Plan plan(definitions, infer_from_all);
    Validation validation;
    for (size_t source = 0; source < definitions.sources.size(); ++source) {
      validation.sources.push_back(
          {.name = definitions.sources[source].name, .read = check_rows(plan, source, progress)});
    }
    for (const ServiceDefinition& service : definitions.services) {
      validation.services.push_back(describe(plan, service));
    }
    return validation;
  });
}

}  // namespace tilesaw
