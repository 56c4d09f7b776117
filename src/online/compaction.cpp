#include "online/compaction.h"

#include "online/log_history.h"
#include "online/online_source.h"
#include "online/remaining_history.h"
#include "online/versions.h"
#include "online/view_compactor.h"
#include "value/ipc.h"

namespace tilesaw {

Compaction::Compaction(Definitions definitions, const std::shared_ptr<Store>& store, CompactOptions options,
                       size_t memory_limit, Progress& progress)
    : definitions_(std::move(definitions)),
      store_(*store),
      options_(std::move(options)),
      memory_limit_(memory_limit),
      progress_(progress),
      load_(store->begin_load(definitions_.views.size() + Versions::kMostEarlier)),
      previous_(Manifest::from_bytes(load_->previous_manifest())),
      log_ends_(use_logs_as_history(definitions_, store)),
      manifest_{.compacted_at = wall_clock()} {}

Compacted Compaction::build(bool infer_from_all, Cache::Use use, const OpenPass& elsewhere, std::optional<Redo> redo) {
  redo_ = std::move(redo);
  leave_out_erased(definitions_, store_);
  for (size_t index = 0; redo_ && index < definitions_.sources.size(); ++index) {
    if (!definitions_.sources[index].has_history()) leave_out_erased(definitions_, index, {redo_->erasure});
  }
  Plan plan(definitions_, infer_from_all);
  Reuse reuse(definitions_, options_.reuse, use, memory_limit_, progress_);
  for (const ServiceDefinition& service : definitions_.services) plan.service(service);  // Mistakes show at once.
  const Versions versions(plan, previous_, options_);
  result_.dropped = versions.dropped();
  for (size_t index = 0; index < definitions_.sources.size(); ++index) {
    if (redo_ && !previous_.find(definitions_, index)) continue;
    const Source& source = plan.source(index);
    std::unique_ptr<HistoryPass> pass = elsewhere ? elsewhere(source, versions.of(index)) : nullptr;
    if (!pass) pass = open_local_pass(source, versions.of(index), reuse, memory_limit_, progress_);
    add_source(source, index, versions, *pass);
  }
  // A source that is gone from the definitions may come back, and its cutoff must then not move back.
  for (const Manifest::Source& source : previous_.sources) {
    if (!manifest_.source_named(source.name)) manifest_.sources.push_back(source);
  }
  if (redo_) manifest_.compacted_at = previous_.compacted_at;
  return result_;
}

void Compaction::swap_in() {
  progress_.begin("swapping", 1);
  load_->swap_in(manifest_.to_bytes(), trims_);
}

Seam Compaction::seam_of(const Source& source, size_t index) const {
  const Manifest::Source* const previous = previous_.source_named(source.definition.name);
  if (!redo_) return {source, previous, options_, manifest_.compacted_at, log_ends_[index]};
  Manifest::Source expected = *previous;
  // History has not lost its end if that is an erased event.
  if (redo_->newest_erased[index] >= expected.watermark) expected.watermark = kDistantPast;
  return {source,
          &expected,
          {.cutoff = previous->cutoff, .force = options_.force},
          manifest_.compacted_at,
          log_ends_[index]};
}

void Compaction::add_source(const Source& source, size_t index, const Versions& versions, HistoryPass& pass) {
  const std::vector<const View*>& views = versions.of(index);
  Seam seam = seam_of(source, index);
  pass.count(seam);

  Manifest::Source compaction = Manifest::describe(definitions_, index);
  Schema schema = source.data.schema();
  for (Field& field : schema) field.type = plain_type(field.type);
  compaction.schema = ipc::write_schema(schema);
  const BulkLoad::Trim trim = seam.decide(&store_, compaction);
  const Manifest::Source* const redone = redo_ ? previous_.find(definitions_, index) : nullptr;
  redone ? void(compaction.horizon = redone->horizon) : trims_.push_back(trim);

  std::vector<TableOrder> orders;
  for (const View* view : views) {
    orders.push_back({view,
                      redone ? OnlineView(*view, previous_, redone, std::nullopt).edges
                             : seam.finished_edges(view->definition.edge, compaction.cutoff),
                      manifest_.tables.size()});
    manifest_.tables.push_back(describe_table(*view, orders.back().edges));
  }
  for (size_t order = 0; const size_t keys : pass.build(compaction, orders, *load_)) {
    const View& view = *views[order++];
    result_.views.push_back({view.definition.name, versions.is_earlier(view), keys});
  }
  result_.sources.push_back(
      {.rows = pass.rows(),
       .left_to_stream = source.definition.has_history() ? seam.count_from(compaction.cutoff) : 0,
       .cutoff = compaction.cutoff == kDistantPast ? std::nullopt : std::optional(compaction.cutoff),
       .horizon = compaction.horizon});

  manifest_.sources.push_back(std::move(compaction));
}

}  // namespace tilesaw
