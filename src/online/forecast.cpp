#include "online/forecast.h"

#include "online/history_pass.h"
#include "online/log_history.h"
#include "online/online_source.h"
#include "online/remaining_history.h"
#include "online/versions.h"

namespace tilesaw {
namespace {

void add_online(Plan& plan, const Manifest& manifest, Forecast& forecast) {
  for (size_t index = 0; index < plan.definitions().views.size(); ++index) {
    const View& view = plan.view(index);
    const Manifest::Source* const compacted = manifest.find(plan.definitions(), view.definition.source);
    const OnlineView online(view, manifest, compacted, std::nullopt);
    const bool is_all_in_log = !compacted && !view.source.definition.has_history() && !online.is_batch_only();
    for (const Feature& feature : view.features) {
      const std::vector<Fingerprint> wanted =
          online.is_batch_only() ? std::vector{fingerprint_values(view, feature)} : fingerprint_tiles(view, feature);
      const bool is_stored =
          std::ranges::all_of(wanted, [&](Fingerprint one) { return online.locate(one).has_value(); });
      forecast.online.push_back({view.definition.name + "__" + feature.definition->name, is_all_in_log || is_stored});
    }
  }
}

void add_compaction(Plan& plan, const Manifest& previous, const Store* store, std::span<const LogPosition> log_ends,
                    const Versions& versions, Reuse& reuse, Forecast& forecast) {
  for (size_t index = 0; index < plan.definitions().sources.size(); ++index) {
    const Source& source = plan.source(index);
    const Inventory& inventory = reuse.take_inventory(source, versions.of(index), Inventory::Keeps::kAllColumns);
    Seam seam(source, previous.source_named(source.definition.name), {}, wall_clock(), log_ends[index]);
    count_from_inventory(inventory, seam);
    Manifest::Source compaction;
    seam.decide(store, compaction);
    for (const View* view : versions.of(index)) {
      const Need need =
          need_of({view, seam.finished_edges(view->definition.edge, compaction.cutoff)}, compaction, reuse);
      const Days read = need.days_read();
      const auto is_unread = [&](Day day) { return !read.contains(day); };
      forecast.compact.push_back(
          {.name = view->definition.name,
           .is_earlier_version = versions.is_earlier(*view),
           .days_from_tiles =
               need.tiles ? static_cast<size_t>(std::ranges::count_if(need.tiles->plan().days(), is_unread)) : 0,
           .days_read = reuse.serves(source) ? read.size() : inventory.days().size()});
    }
  }
}

}  // namespace

Forecast forecast(Definitions definitions, const std::shared_ptr<const Store>& store, const BackfillRequest& request,
                  Progress& progress) {
  const std::vector<LogPosition> log_ends =
      store ? use_logs_as_history(definitions, store) : std::vector<LogPosition>(definitions.sources.size());
  const auto generation = store ? store->generation() : nullptr;
  const Manifest manifest = Manifest::from_bytes(generation ? generation->manifest() : Bytes());
  if (store) leave_out_erased(definitions, *store);
  return with_fresh_starts([&](bool infer_from_all, Cache::Use /*use*/) {
    Plan plan(definitions, infer_from_all);
    Reuse reuse(definitions, request.reuse, Cache::Use::kLooking, request.memory_limit, progress);
    const Versions versions(plan, manifest, {});
    Forecast forecast{.dropped = versions.dropped()};
    // This comes first, as it has the most views of each source.
    add_compaction(plan, manifest, store.get(), log_ends, versions, reuse, forecast);
    forecast.materialize = plan_materialization(plan, reuse);
    if (!request.spine.path.empty()) forecast.backfill = plan_backfill(plan, request, reuse, progress);
    add_online(plan, manifest, forecast);

    return forecast;
  });
}

}  // namespace tilesaw
