#include "backfill/computation.h"

#include "offline/partitioning.h"

namespace tilesaw {

size_t result_bytes_per_row(const JoinDefinition& join, const View& view) {
  size_t bytes = 0;
  for (const size_t index : join.features) {
    const Operation& operation = view.features[index].operation;
    const size_t values =
        operation.has_bounded_state() && !operation.is_grouped() ? operation.k : 16 * size_t{operation.k};
    bytes +=
        values * (operation.input.form() == Form::kWord ? 8 : 32) * view.features[index].definition->windows.size();
  }
  return bytes;
}

Computation::Computation(Workload& workload, const Spine& spine, const Reuse& reuse, size_t memory_limit,
                         Progress& progress)
    : workload_(workload), spine_(spine), reuse_(reuse), memory_limit_(memory_limit), progress_(progress) {
  for (const JoinDefinition& join : workload.joins()) {
    ViewHistory& history = histories_.contains(join.view) ? histories_.at(join.view) : make_history(join.view);
    const bool follows_events = history.view().definition.edge.kind == LeadingEdge::Kind::kLatestEventTime;
    joins_.emplace_back(join, history, follows_events ? &watermarks_[&history.view().source] : nullptr);
  }
}

ViewHistory& Computation::make_history(size_t view) {
  auto& [bound, need] = workload_.views().at(view);
  const size_t spine_rows = spine_.data().estimated_rows();
  size_t uses = 0;
  size_t result_bytes = 0;
  for (const JoinDefinition& join : workload_.joins()) {
    uses += join.view == view;
    result_bytes += join.view == view ? spine_rows * result_bytes_per_row(join, *bound) : 0;
  }
  const Dataset& data = bound->source.data;
  const size_t partitions =
      need ? need->partition_count(reuse_.inventory(bound->source), spine_rows, result_bytes)
           : choose_partition_count(data.estimated_rows() + spine_rows, data.estimated_bytes() + result_bytes);
  ViewHistory& history =
      histories_.try_emplace(view, *bound, partitions, uses * spine_rows, 0, arrivals_of(bound->source)).first->second;
  if (need) need->history = &history;
  return history;
}

void Computation::add_rows(const Batch& batch, const Vector<Instant>& times, size_t chunk, Dataset::Position position) {
  for (size_t i = 0; i < joins_.size(); ++i) {
    joins_[i].add_rows(spine_.keys(batch, workload_.joins()[i], joins_[i].view()), times, times, chunk, position);
  }
}

Summary::SourceRows Computation::read(const Source& source) {
  std::vector<ViewHistory*> histories;
  std::vector<const Need*> needs;
  for (const auto& [index, work] : workload_.views()) {
    if (&work.view->source != &source) continue;
    work.need ? needs.push_back(&*work.need) : histories.push_back(&histories_.at(index));
  }
  Watermarks* const watermarks = watermarks_.contains(&source) ? &watermarks_[&source] : nullptr;
  if (!needs.empty()) return gather(reuse_, source, needs, {watermarks, workload_.watermark_days(source)});
  return {
      .name = source.definition.name,
      .read = read_history(source, histories, watermarks, choose_batch_rows(source.data, 0, memory_limit_), progress_)};
}

Summary Computation::run(size_t chunks) {
  Summary summary;
  std::map<size_t, const Source*> sources;
  for (const auto& [index, work] : workload_.views()) sources[work.view->definition.source] = &work.view->source;
  for (const auto& [index, source] : sources) summary.sources.push_back(read(*source));

  const std::span<const JoinDefinition> definitions = workload_.joins();
  for (size_t i = 0; Join& join : joins_) {
    const size_t view = definitions[i++].view;
    join.run(chunks, !std::ranges::contains(definitions.subspan(i), view, &JoinDefinition::view), progress_);
    summary.joins.push_back(join.matches());
    summary.spilled_bytes += join.spilled_bytes();
  }
  for (const auto& [index, history] : histories_) {
    const auto join = std::ranges::find(definitions, index, &JoinDefinition::view) - definitions.begin();
    summary.views.push_back({.view = history.view().definition.name,
                             .filtered = history.filtered(),
                             .null_keys = history.null_keys(),
                             .duplicates = joins_[join].duplicates()});
    summary.spilled_bytes += history.events().spilled_bytes();
  }
  histories_.clear();
  watermarks_.clear();
  return summary;
}

}  // namespace tilesaw
