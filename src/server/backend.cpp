#include "server/backend.h"

namespace tilesaw {
namespace {

// Listing an unavailable value, with its reason, takes about as much room as this many values.
constexpr size_t kValuesPerUnavailable = 20;

auto or_not_found(auto find) -> decltype(find()) {
  try {
    return find();
  } catch (const DefinitionError& error) {
    throw HttpError(404, "{}", error.what());
  }
}

}  // namespace

const ServiceDefinition& Backend::service_named(std::string_view name) const {
  return *or_not_found([&] { return &engine_.definitions().service(name); });
}

size_t Backend::source_named(std::string_view name) const {
  return or_not_found([&] { return engine_.definitions().source_named(name); });
}

Engine::Reply Backend::read(const ServiceDefinition& service, size_t rows,
                            const std::function<void(const ServiceReader&, GivenRows&)>& fill,
                            const Epoch::When& when) {
  const auto given_rows = [&](const ServiceReader& reader) {
    const size_t most_rows = std::min(kMostRows, kMostValues / reader.outputs().size());
    if (rows > most_rows) {
      throw DataError("there are {} rows, and this service reads up to {} at once", rows, most_rows);
    }
    GivenRows given{.batch = {.rows = rows, .origin = {.name = "the request"}}};
    fill(reader, given);
    return given;
  };
  Engine::Reply reply = engine_.read(service.name, given_rows, when);
  const Answer& answer = reply.answer;
  if (!answer.unavailable.empty()) metrics_.count_unavailable(service.name, answer.unavailable.size());
  if (answer.unavailable.size() > kMostValues / kValuesPerUnavailable) {
    throw HttpError(503, "{} values are unavailable, too many to list: {}", answer.unavailable.size(),
                    answer.reasons[0]);
  }
  return reply;
}

std::vector<Ingested> Backend::ingest(std::span<const size_t> sources,
                                      const std::function<void(Ingestion&, size_t)>& fill,
                                      std::string_view idempotency_key, bool is_dry_run) {
  const auto name_of = [&](size_t i) -> const std::string& { return engine_.definitions().sources[sources[i]].name; };
  const auto ingestion = engine_.begin_ingestion(std::string(idempotency_key));
  ingestion->limit_events(kMostEvents);
  std::vector<Ingested> results(sources.size());
  try {
    for (size_t i = 0; i < sources.size(); ++i) fill(*ingestion, i);
    if (is_dry_run) return results;
    const std::vector<Ingested> by_source = ingestion->commit();
    for (size_t i = 0; i < sources.size(); ++i) metrics_.count_events(name_of(i), results[i] = by_source[sources[i]]);
  } catch (const DataError&) {
    // Events that cannot even be told apart count as one.
    for (size_t i = 0; !is_dry_run && i < sources.size(); ++i) {
      metrics_.count_rejected(name_of(i), std::max<size_t>(1, ingestion->events(sources[i])));
    }
    throw;
  }
  engine_.refresh();  // Reads see the events from here on.
  return results;
}

}  // namespace tilesaw
