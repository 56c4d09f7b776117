#pragma once

#include "online/engine.h"
#include "server/http.h"
#include "server/metrics.h"

namespace tilesaw {

// The engine as both APIs use it: within a request's limits, and counted. Thread-safe.
class Backend {
 public:
  static constexpr size_t kMostRows = 100'000;
  static constexpr size_t kMostValues = 20'000'000;
  static constexpr size_t kMostEvents = 1'000'000;

  explicit Backend(Engine& engine) : engine_(engine), metrics_(engine.definitions()) {}

  Engine& engine() { return engine_; }
  Metrics& metrics() { return metrics_; }

  // These throw HttpError for an unknown name.
  const ServiceDefinition& service_named(std::string_view name) const;
  size_t source_named(std::string_view name) const;

  // `fill` adds the columns.
  Engine::Reply read(const ServiceDefinition& service, size_t rows,
                     const std::function<void(const ServiceReader&, GivenRows&)>& fill, const Epoch::When& when);

  // Stores what `fill` adds for each of the sources, unless it is a dry run. Gives a result for each.
  std::vector<Ingested> ingest(std::span<const size_t> sources, const std::function<void(Ingestion&, size_t)>& fill,
                               std::string_view idempotency_key, bool is_dry_run);

 private:
  Engine& engine_;
  Metrics metrics_;
};

}  // namespace tilesaw
