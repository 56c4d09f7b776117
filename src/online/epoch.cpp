#include "online/epoch.h"

#include <arrow/type.h>

#include "read/table_reader.h"
#include "value/ipc.h"

namespace tilesaw {

Epoch::Epoch(const Definitions& definitions, const Store& store, Options options)
    : definitions_(definitions),
      store_(store),
      options_(options),
      made_at_(store.status().revision),
      generation_(store.generation()),
      manifest_(Manifest::from_bytes(generation_ ? generation_->manifest() : Bytes())) {
  try {
    bind(true);
  } catch (const DefinitionError&) {
    bind(false);  // History may have gained a column that the definitions now use.
  }
}

void Epoch::bind(bool from_stored_schemas) {
  services_.clear();
  sources_.clear();
  for (size_t index = 0; SourceDefinition& source : definitions_.sources) {
    const Manifest::Source* const stored = manifest_.find(definitions_, index++);
    source.stand_in = nullptr;
    if (!from_stored_schemas || !stored || stored->log_is_history()) continue;
    source.stand_in = [stored](const Schema&) { return open_empty(from_arrow(*ipc::read_schema(stored->schema))); };
  }
  plan_.emplace(definitions_, options_.infer_from_all);
  for (size_t index = 0; index < definitions_.sources.size(); ++index) {
    OnlineSource& source = sources_.emplace_back(*plan_, index, store_, manifest_, options_.keeps_events);
    for (const View* view : source.plans()) {
      if (options_.reads_once) source.view(*view).wanted.emplace();
    }
  }
  for (const ServiceDefinition& service : definitions_.services) {
    std::vector<JoinReader> joins;
    for (const JoinDefinition& join : service.joins) joins.push_back(reader_for(join));
    services_.emplace_back(plan_->service(service), std::move(joins));
  }
}

JoinReader Epoch::reader_for(const JoinDefinition& join) {
  const View& view = plan_->view(join.view);
  return {join, view, sources_[view.definition.source], generation_.get()};
}

KeySet Epoch::take_keys(size_t view, Keys which) {
  OnlineView& online = sources_[definitions_.views[view].source].view(plan_->view(view));
  std::unique_lock following(following_);
  if (which == Keys::kChanged) return std::exchange(online.changed.value(), {});
  online.changed.emplace();
  KeySet keys;
  const auto add = [&](Bytes key) { keys.emplace(key); };
  online.head.for_each_key(add);
  following.unlock();
  if (online.table) generation_->for_each_key(*online.table, add);
  return keys;
}

bool Epoch::catch_up(uint64_t revision) {
  if (followed_revision_ >= revision) return true;
  const std::scoped_lock lock(following_);
  if (followed_revision_ >= revision) return true;

  const auto exclusively = [&](const std::function<void()>& change) {
    const std::scoped_lock heads(heads_);
    change();
  };
  if (!std::ranges::all_of(sources_, [&](OnlineSource& source) { return source.follow(exclusively); })) return false;
  followed_revision_ = revision;
  return true;
}

size_t Epoch::events_followed() const {
  size_t events = 0;
  for (const OnlineSource& source : sources_) events += source.events_followed();
  return events;
}

std::optional<Answer> Epoch::read(ServiceReader& service, const GivenRows& rows, const When& when, uint64_t revision) {
  ServiceReader::Request request = service.prepare(rows);
  if (options_.reads_once) service.want(request);
  if (!catch_up(revision)) return std::nullopt;

  service.fetch(request, Vector<Instant>(rows.batch.rows, when.at.value_or(wall_clock())));
  std::shared_lock heads(heads_);
  const Instant at = when.at.value_or(wall_clock());  // Under the lock, so that nothing after it has settled.
  Answer answer = service.read_views(request, Vector<Instant>(rows.batch.rows, at), when.edge);
  answer.at = at;
  for (const JoinReader& join : service.joins()) {
    const std::string_view name = join.source().source().definition.name;
    if (std::ranges::contains(answer.caught_up, name, &Answer::CaughtUp::source)) continue;
    answer.caught_up.push_back(
        {.source = name, .newest = join.source().caught_up(at), .applied = join.source().applied()});
  }
  heads.unlock();
  service.derive(request, answer);
  answer.inputs = std::move(request.inputs.columns);
  answer.inputs.resize(service.service().input_count);
  return answer;
}

std::optional<Instant> Epoch::caught_up(size_t source, Instant time) const {
  const std::shared_lock heads(heads_);
  return sources_[source].caught_up(time);
}

}  // namespace tilesaw
