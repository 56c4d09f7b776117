#include "online/compact.h"

#include <deque>

#include "offline/partitioning.h"
#include "online/log_history.h"
#include "online/view_compactor.h"
#include "value/ipc.h"

namespace tilesaw {
namespace {

class Compaction {
 public:
  Compaction(Definitions definitions, const std::shared_ptr<Store>& store, const CompactOptions& options,
             bool infer_from_all, Progress& progress)
      : definitions_(std::move(definitions)),
        store_(*store),
        options_(options),
        progress_(progress),
        load_(store->begin_load(definitions_.views.size())),
        previous_(Manifest::from_bytes(load_->previous_manifest())),
        log_ends_(use_logs_as_history(definitions_, store)),
        plan_(definitions_, infer_from_all),
        manifest_{.compacted_at = wall_clock()} {}

  Compacted run(size_t memory_limit) {
    for (const ServiceDefinition& service : definitions_.services) plan_.service(service);  // Mistakes show at once.
    for (size_t source = 0; source < definitions_.sources.size(); ++source) add_source(source, memory_limit);
    // A source that is gone from the definitions may come back, and its cutoff must then not move back.
    for (const Manifest::Source& source : previous_.sources) {
      if (!manifest_.source_named(source.name)) manifest_.sources.push_back(source);
    }
    progress_.begin("swapping", 1);
    load_->swap_in(manifest_.to_bytes(), trims_);
    return result_;
  }

 private:
  void add_source(size_t index, size_t memory_limit) {
    const Source& source = plan_.source(index);
    const std::vector<const View*> views = plan_.views_of(index);
    std::deque<ViewHistory> histories;
    const size_t partitions = choose_partition_count(source.data.estimated_rows(), source.data.estimated_bytes());
    for (const View* view : views) histories.emplace_back(*view, partitions, ViewHistory::kAllKeys);

    Seam seam(source, previous_.source_named(source.definition.name), options_, manifest_.compacted_at,
              log_ends_[index]);
    progress_.begin("reading events", source.data.estimated_rows());
    scan_source(source, views, choose_batch_rows(source.data, 0, memory_limit),
                [&](const SourceRows& rows, Dataset::Position position) {
                  for (ViewHistory& history : histories) history.add(rows, position);
                  seam.add_history(rows);
                  progress_.done += rows.times.size();
                });

    Manifest::Source compaction = Manifest::describe(definitions_, index);
    Schema schema = source.data.schema();
    for (Field& field : schema) field.type = plain_type(field.type);
    compaction.schema = ipc::write_schema(schema);
    trims_.push_back(seam.decide(store_, compaction));
    result_.sources.push_back(
        {.name = compaction.name,
         .events = progress_.done,
         .left_to_stream = source.definition.has_history() ? seam.count_from(compaction.cutoff) : 0,
         .cutoff = compaction.cutoff == kDistantPast ? std::nullopt : std::optional(compaction.cutoff),
         .horizon = compaction.horizon});

    for (; !histories.empty(); histories.pop_front()) {
      const ViewDefinition& view = histories.front().view().definition;
      ViewCompactor compactor(histories.front(), compaction, seam.finished_edges(view.edge, compaction.cutoff));
      result_.views.push_back({.name = view.name, .keys = compactor.run(*load_, manifest_.tables.size(), progress_)});
      manifest_.tables.push_back(compactor.describe());
    }
    manifest_.sources.push_back(std::move(compaction));
  }

  Definitions definitions_;
  const Store& store_;
  CompactOptions options_;
  Progress& progress_;
  std::unique_ptr<BulkLoad> load_;  // Keeps other compactions out, so it comes before all that is read.
  Manifest previous_;
  std::vector<LogPosition> log_ends_;
  Plan plan_;
  Manifest manifest_;
  std::vector<BulkLoad::Trim> trims_;
  Compacted result_;
};

}  // namespace

Compacted compact(const Definitions& definitions, const std::shared_ptr<Store>& store, const CompactOptions& options,
                  size_t memory_limit, Progress& progress) {
  return with_inferred_types([&](bool infer_from_all) {
    return Compaction(definitions, store, options, infer_from_all, progress).run(memory_limit);
  });
}

}  // namespace tilesaw
