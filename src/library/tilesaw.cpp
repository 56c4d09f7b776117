// The public interface in include/, over the engine.

#include "tilesaw/tilesaw.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>

#include "backfill/backfill.h"
#include "base/log.h"
#include "offline/resources.h"
#include "online/compact.h"
#include "online/engine.h"
#include "text/json_lines.h"

namespace tilesaw {
namespace {

using enum Status::Code;

Status status_of(const std::function<void()>& call) {
  try {
    call();
    return {};
  } catch (const DefinitionError& error) {
    return {kWrongDefinitions, error.what()};
  } catch (const Outage& error) {
    return {kOutage, error.what()};
  } catch (const Error& error) {
    return {kWrongData, error.what()};
  } catch (const std::exception& error) {
    return {kInternal, error.what()};
  }
}

void run_with(const JobOptions& options, const std::function<void(size_t, Progress&)>& job) {
  Progress progress;
  const Resources resources{options.threads, options.memory_limit, options.spill_dir};
  resources.run([&](size_t memory_limit) { job(memory_limit, progress); }, [] { return true; });
}

GivenRows to_row(const Cells& object, const ServiceReader& reader) {
  if (!object.is_one(Cell::Shape::kObject) || object.too_many_fields) {
    throw DataError(R"(the inputs must be an object of up to 1,000 fields, such as {{"user_id": 42}})");
  }
  GivenRows given{.batch = {.rows = 1, .origin = {.name = "the request"}}};
  for (const Cells& input : object.fields) reader.add_input(input.name, input, given);
  return given;
}

decltype(FeatureValue::value) only_value(const Array& array) {
  if (array->IsNull(0)) return {};
  switch (array->type_id()) {
    case arrow::Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(*array).Value(0);
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
    case arrow::Type::UINT8:
    case arrow::Type::UINT16:
    case arrow::Type::UINT32:
      return only_value(convert(array, arrow::int64(), Strictness::kValue));
    case arrow::Type::FLOAT:
      return double{static_cast<const arrow::FloatArray&>(*array).Value(0)};
    case arrow::Type::INT64:
      return static_cast<const arrow::Int64Array&>(*array).Value(0);
    case arrow::Type::DOUBLE:
      return static_cast<const arrow::DoubleArray&>(*array).Value(0);
    case arrow::Type::STRING:
      return static_cast<const arrow::StringArray&>(*array).GetString(0);
    default:
      break;
  }
  ByteBuffer json;
  json_formatter(array)(0, json);
  return FeatureValue::Json{std::string(json.view())};
}

class EngineStore final : public OnlineStore {
 public:
  EngineStore(const Definitions& definitions, std::shared_ptr<Store> store) : engine_(definitions, std::move(store)) {}

  Status compact(const CompactionOptions& options) noexcept override {
    return status_of([&] {
      CompactOptions parsed{.force = options.force, .reuse = {.cache = options.cache}};
      if (!options.cutoff.empty()) parsed.cutoff = parse_instant(options.cutoff, "cutoff");
      if (!options.horizon.empty()) parsed.horizon = parse_span(options.horizon, "horizon");
      run_with(options, [&](size_t memory_limit, Progress& progress) {
        const Compacted done = tilesaw::compact(engine_.definitions(), engine_.store(), parsed, memory_limit, progress);
        for (const std::string& reason : done.dropped) warn("dropped " + reason);
      });
    });
  }

  Status ingest(const IngestOptions& options, std::string_view source, std::string_view events,
                IngestCounts* counts) noexcept override {
    return status_of([&] {
      const size_t index = engine_.definitions().source_named(source);
      const auto ingestion = engine_.begin_ingestion(options.idempotency_key);
      ingestion->add_json(index, events, {.name = "the events"});
      const Ingested ingested = ingestion->commit()[index];
      if (counts) *counts = {ingested.accepted, ingested.duplicates, ingested.deferred};
    });
  }

  Status get(const ReadOptions& options, std::string_view inputs,
             std::vector<FeatureValue>* features) noexcept override {
    features->clear();
    Status status = status_of([&] { *features = read(options, inputs); });
    const auto missing = std::ranges::find_if_not(*features, &std::string::empty, &FeatureValue::why_unavailable);
    if (missing == features->end()) return status;
    return {kUnavailable, missing->name + " is unavailable: " + missing->why_unavailable};
  }

 private:
  std::vector<FeatureValue> read(const ReadOptions& options, std::string_view inputs) {
    Epoch::When when{.edge = parse_leading_edge(options.leading_edge, "leading_edge")};
    if (!options.at.empty()) when.at = parse_instant(options.at, "at");
    const JsonDocument document(inputs);
    Engine::Reply reply = engine_.read(
        options.service, [&](const ServiceReader& reader) { return to_row(document.root(), reader); }, when);
    Answer& answer = reply.answer;
    std::vector<FeatureValue> features;
    for (const Field& feature : *answer.schema) {
      features.push_back({feature.name, only_value(answer.take_feature(features.size()))});
    }
    for (const auto& entry : answer.unavailable) features[entry.feature].why_unavailable = answer.reasons[entry.reason];
    return features;
  }

  Engine engine_;
};

class LoadedFeatures final : public Features {
 public:
  explicit LoadedFeatures(Definitions definitions) : definitions_(std::move(definitions)) {}

  Status backfill(const BackfillOptions& options, const std::string& spine,
                  const std::string& out) const noexcept override {
    return status_of([&] {
      const Definitions definitions = with_logs_as_history(definitions_, options.store);
      const SpineOptions rows{
          .path = spine,
          .timestamp = options.spine_timestamp,
          .time = {.unit = options.spine_unit, .format = options.spine_format, .zone = options.spine_timezone}};
      run_with(options, [&](size_t memory_limit, Progress& progress) {
        backfill_to_file(definitions, {options.service, rows, memory_limit, {.cache = options.cache}},
                         SpineOutput(out, "none"), progress);
      });
    });
  }

  Status open(const std::string& address, std::unique_ptr<OnlineStore>* store) const noexcept override {
    return status_of([&] {
      std::shared_ptr<Store> opened = open_store(store_address(definitions_, address));
      if (const std::string warning = opened->warning(); !warning.empty()) warn(warning);
      *store = std::make_unique<EngineStore>(definitions_, std::move(opened));
    });
  }

 private:
  Definitions definitions_;
};

}  // namespace

Status Features::load(const std::string& path, std::unique_ptr<Features>* features) noexcept {
  return status_of([&] { *features = std::make_unique<LoadedFeatures>(Definitions::load(path)); });
}

void v0::shut_down() noexcept { finish_with_s3(); }

}  // namespace tilesaw
