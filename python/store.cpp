// tilesaw._native.Store: the online side, in process.

#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/figures.h"
#include "base/log.h"
#include "base/status.h"
#include "explain/explain.h"
#include "files/whole_file.h"
#include "native.h"
#include "online/engine.h"
#include "online/erase.h"
#include "skew/check.h"
#include "skew/reports.h"
#include "spark.h"

namespace tilesaw {
namespace {

using Counts = std::tuple<size_t, size_t, size_t, bool, std::vector<std::string>>;

constexpr const char* kEvents = "the events";

void open(Engine* self, const Definitions& definitions, const std::string& path) {
  const nb::gil_scoped_release released;  // Making a store on DynamoDB takes seconds.
  new (self) Engine(definitions, open_store(store_address(definitions, path)));
}

std::map<std::string, std::optional<Instant>> compact_store(const Engine& engine, const std::string& cutoff,
                                                            const std::string& horizon, bool force,
                                                            const Resources& resources, const ReuseOptions& reuse,
                                                            const std::vector<std::string>& retired, bool retires_all,
                                                            const Driver* driver) {
  CompactOptions options{.force = force, .reuse = reuse, .retired = retired, .retires_all = retires_all};
  if (!cutoff.empty()) options.cutoff = parse_instant(cutoff, "cutoff");
  if (!horizon.empty()) options.horizon = parse_span(horizon, "horizon");
  std::map<std::string, std::optional<Instant>> cutoffs;
  run_interruptibly(resources, [&](size_t memory_limit, Progress& progress) {
    const Definitions& definitions = driver ? driver->definitions : engine.definitions();
    const OpenPass elsewhere = driver ? passes_on(driver->cluster, definitions) : nullptr;
    const Compacted compacted = compact(definitions, engine.store(), options, memory_limit, progress, elsewhere);
    for (const auto& source : compacted.sources) cutoffs[source.rows.name] = source.cutoff;
    for (const std::string& reason : compacted.dropped) warn("dropped " + reason);
  });
  return cutoffs;
}

using SourceCounts = std::map<std::string, size_t>;

std::tuple<SourceCounts, SourceCounts> erase_keys(const Engine& engine, const Table& keys, bool force,
                                                  const Resources& resources, const ReuseOptions& reuse,
                                                  const Driver* driver) {
  SourceCounts logged;
  SourceCounts in_history;
  run_interruptibly(resources, [&](size_t memory_limit, Progress& progress) {
    const Definitions& definitions = driver ? driver->definitions : engine.definitions();
    const Erased erased =
        erase(definitions, engine.store(), GivenRows::of(*keys.table, "the keys"), {.force = force, .reuse = reuse},
              memory_limit, progress, driver ? passes_on(driver->cluster, definitions) : nullptr);
    for (const Erased::Source& source : erased.sources) {
      logged[source.name] = source.logged;
      in_history[source.name] = source.in_history;
    }
  });
  return {logged, in_history};
}

std::string check_vectors(const Engine& engine, const std::string& log, const std::string& service,
                          const std::string& since, const std::string& until, const std::string& threshold,
                          const std::string& report, const Resources& resources) {
  CheckRequest request{.log = log, .service = service, .threshold = parse_share(threshold, "threshold")};
  if (!since.empty()) request.since = parse_instant_or_age(since, "since");
  if (!until.empty()) request.until = parse_instant_or_age(until, "until");
  const std::optional<Location> page = report.empty() ? std::nullopt : std::optional(report_place(report));
  Findings findings;
  run_interruptibly(resources, [&](size_t memory_limit, Progress& progress) {
    request.memory_limit = memory_limit;
    findings = check_served(engine.definitions(), *engine.store(), request, progress);
    if (page) write_whole_file(*page, findings_as_html(findings));
  });
  return findings_as_json(findings);
}

std::string explain_value(Engine& engine, const std::string& service, const nb::bytes& question) {
  const std::string_view body(question.c_str(), question.size());
  const nb::gil_scoped_release released;
  return explain_in_json(engine, service, body, [](const auto& job) {
    const nb::gil_scoped_acquire acquired;
    run_interruptibly({}, job);
  });
}

Counts ingest(Engine& engine, const std::string& name, const std::string& idempotency_key, auto add) {
  const nb::gil_scoped_release released;
  const size_t source = engine.definitions().source_named(name);
  const auto ingestion = engine.begin_ingestion(idempotency_key);
  add(*ingestion, source);
  const Ingested events = ingestion->commit()[source];
  return {events.accepted,
          events.duplicates,
          events.deferred,
          events.replayed,
          {events.ignored_fields.begin(), events.ignored_fields.end()}};
}

Counts ingest_table(Engine& engine, const std::string& name, const Table& events, const std::string& idempotency_key) {
  return ingest(engine, name, idempotency_key,
                [&](Ingestion& ingestion, size_t source) { ingestion.add_table(source, events.table, kEvents); });
}

Counts ingest_json(Engine& engine, const std::string& name, const nb::bytes& json, const std::string& idempotency_key) {
  const std::string_view text(json.c_str(), json.size());
  return ingest(engine, name, idempotency_key,
                [&](Ingestion& ingestion, size_t source) { ingestion.add_json(source, text, {.name = kEvents}); });
}

Table get(Engine& engine, const std::string& service, const Table& rows, const std::string& at,
          const std::string& edge) {
  const nb::gil_scoped_release released;
  const Epoch::When when{.at = at.empty() ? std::nullopt : std::optional(parse_instant(at, "at")),
                         .edge = parse_leading_edge(edge, "leading_edge")};
  Engine::Reply reply =
      engine.read(service, [&](const ServiceReader&) { return GivenRows::of_request(*rows.table); }, when);
  return {check(arrow::Table::FromRecordBatches({reply.answer.take_batch()}))};
}

}  // namespace

void bind_store(nb::module_& module) {
  nb::class_<Engine>(module, "Store")
      .def("__init__", &open)
      .def("compact", &compact_store, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("erase", &erase_keys, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("explain", &explain_value)
      .def("check", &check_vectors)
      .def("ingest_table", &ingest_table)
      .def("ingest_json", &ingest_json)
      .def("get", &get);
}

}  // namespace tilesaw
