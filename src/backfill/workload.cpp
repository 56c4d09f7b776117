#include "backfill/workload.h"

#include "history/meaning.h"

namespace tilesaw {
namespace {

// With just these features, and the `select` entries that they need.
ViewDefinition cut_down(const View& view, const std::map<size_t, size_t>& features) {
  ViewDefinition definition = view.definition;
  definition.features.clear();
  std::map<std::string, std::string> selected = view.program.filter_lineage().selected;
  for (size_t key = 0; key < view.key_types.size(); ++key) selected.merge(view.program.lineage(key).selected);
  for (const auto& [index, position] : features) {
    const Feature& feature = view.features[index];
    definition.features.push_back(*feature.definition);
    for (const std::optional<size_t>& input : {feature.input, feature.bucket}) {
      if (input) selected.merge(view.program.lineage(view.inputs[*input].output).selected);
    }
  }
  std::erase_if(definition.select, [&](const Named& entry) { return !selected.contains(entry.name); });
  return definition;
}

}  // namespace

Workload::Workload(Plan& plan, const ServiceDefinition& service) : joins_(service.joins) {
  for (const JoinDefinition& join : joins_) {
    const View& view = *(views_[join.view].view = &plan.view(join.view));
    for (const size_t feature : join.features) outputs_.push_back({ValueType::of(view.features[feature].type).form()});
  }
}

Workload::Workload(Plan& plan, const ServiceDefinition& service, const SpineSurvey& spine, Reuse& reuse)
    : Workload(plan, service) {
  std::map<const Source*, std::vector<const View*>> by_source;
  for (const auto& [index, work] : views_) by_source[&work.view->source].push_back(work.view);
  const std::vector<Census::Stretch> times = spine.times();
  std::map<size_t, Reach> reaches;
  for (auto& [index, work] : views_) {
    const Source& source = work.view->source;
    if (!reuse.serves_backfills(source)) continue;
    reaches.try_emplace(index, reuse.take_inventory(source, by_source[&source]), work.view->definition.edge, times);
    work.need = {.whole = work.view};
  }

  take_from_cache(spine, reaches, reuse);

  size_t rows = 0;
  for (const Census::Stretch& day : times) rows += day.count;
  for (const auto& [index, work] : views_) {
    if (!work.need) continue;
    const Reach& reach = reaches.at(index);
    watermark_days_[&work.view->source].insert(reach.watermark_days().begin(), reach.watermark_days().end());
    narrow(index);
    choose_tiles(index, reach, rows, reuse);
  }
}

void Workload::take_from_cache(const SpineSurvey& spine, const std::map<size_t, Reach>& reaches, const Reuse& reuse) {
  auto output = outputs_.begin();
  for (size_t number = 0; JoinDefinition& join : joins_) {
    const View& view = *views_[join.view].view;
    const Digest rows = digest_of(spine.digest(number++), meaning::of_events(view));
    for (const size_t index : std::exchange(join.features, {})) {
      Output& own = *output++;
      const auto reach = reaches.find(join.view);
      const Days days = reach == reaches.end() ? Days() : reach->second.days_of(view.features[index]);
      if (reuse.cache() && reach != reaches.end()) {
        const Inventory& inventory = reuse.inventory(view.source);
        own.name = digest_of("feature", rows, meaning::of_values(view, view.features[index]),
                             inventory.digest(days, meaning::columns_of(view, view.features[index])),
                             inventory.digest(reach->second.watermark_days(), {view.source.time}));
        own.is_reused = reuse.cache()->has(*own.name);
      }
      if (own.is_reused) continue;
      join.features.push_back(index);
      if (auto& need = views_[join.view].need) need->days.insert(days.begin(), days.end());
    }
  }
  std::erase_if(joins_, [](const JoinDefinition& join) { return join.features.empty(); });
  std::erase_if(views_,
                [&](const auto& view) { return !std::ranges::contains(joins_, view.first, &JoinDefinition::view); });
}

void Workload::narrow(size_t view) {
  std::map<size_t, size_t> positions;
  for (const JoinDefinition& join : joins_) {
    for (const size_t feature : join.view == view ? join.features : std::vector<size_t>()) positions[feature];
  }
  const View*& bound = views_[view].view;
  if (positions.size() == bound->features.size()) return;
  for (size_t next = 0; auto& [feature, position] : positions) position = next++;
  bound = &narrow_views_.emplace_back(
      bind_view(narrow_definitions_.emplace_back(cut_down(*bound, positions)), bound->source));
  for (JoinDefinition& join : joins_) {
    if (join.view != view) continue;
    for (size_t& feature : join.features) feature = positions[feature];
  }
}

void Workload::choose_tiles(size_t view, const Reach& reach, size_t spine_rows, const Reuse& reuse) {
  const View& bound = *views_[view].view;
  Need& need = views_[view].need.value();
  const auto edges =
      reach.edges_for_tiles(bound, need.days, spine_rows * std::ranges::count(joins_, view, &JoinDefinition::view));
  if (!edges || !reuse.cache()) return;
  need.tiles = std::make_unique<ViewTiles>(bound, reuse.inventory(bound.source), *reuse.cache(), *edges);
  const TilePlan& tiles = need.tiles->plan();
  std::erase_if(need.days, [&](Day day) { return tiles.days().contains(day) && !tiles.raw_days().contains(day); });
}

}  // namespace tilesaw
