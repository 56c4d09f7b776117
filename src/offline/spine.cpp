#include "offline/spine.h"

#include <set>

#include <arrow/array/array_base.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/names.h"
#include "base/status.h"
#include "read/table_reader.h"
#include "text/convert.h"

namespace tilesaw {

// The options, completed from the sources.
struct Spine::Settings {
  Settings(const Definitions& definitions, const ServiceDefinition& service, const SpineOptions& options) {
    std::vector<const SourceDefinition*> sources;
    for (const JoinDefinition& join : service.joins) {
      sources.push_back(&definitions.sources[definitions.views[join.view].source]);
    }
    const auto inherit = [&](const std::string& given, auto setting_of) -> std::optional<std::string> {
      if (!given.empty()) return given;
      const std::string first = setting_of(*sources[0]);
      const bool agree =
          std::ranges::all_of(sources, [&](const auto* source) { return same_name(setting_of(*source), first); });
      return agree ? std::optional(first) : std::nullopt;
    };
    const auto column =
        inherit(options.timestamp, [](const SourceDefinition& source) { return source.timestamp.text; });
    if (!column) {
      throw DefinitionError("the sources' `timestamp` columns differ; name the spine's with --spine-timestamp");
    }
    timestamp = *column;
    const auto zone = inherit(options.time.zone, [](const SourceDefinition& source) {
      return source.time.zone.empty() ? "UTC" : source.time.zone;
    });
    zones_differ = !zone;
    // Without a unit or format, times that need one are refused as they are read.
    time = {
        .unit =
            inherit(options.time.unit, [](const SourceDefinition& source) { return source.time.unit; }).value_or(""),
        .format = inherit(options.time.format, [](const SourceDefinition& source) { return source.time.format; })
                      .value_or(""),
        .zone = zone.value_or("")};
    decimal_separator = sources[0]->decimal_separator;
  }

  std::string timestamp;
  TimeSettings time;
  bool zones_differ = false;
  std::optional<char> decimal_separator;
};

namespace {

Dataset open_spine(const SpineOptions& options, const Service& service, TextOptions text) {
  if (options.table) return Dataset(open_table(options.table, "the spine"));
  const Location location = Location::parse(options.path);
  text.kept_text = options.kept_text;
  for (size_t i = 0; i < service.input_count; ++i) {
    const Field& input = service.scope[i];
    text.expected.push_back(input.name);
    if (i >= service.definition.request.size()) text.identifiers.push_back(input.name);
    if (is_text(input.type)) text.text.push_back(input.name);
    if (i < service.definition.request.size() && arrow::is_numeric(input.type->id())) {
      text.numbers.push_back(input.name);
    }
  }
  return Dataset::open(location, text);
}

}  // namespace

Spine::Spine(const Plan& plan, const Service& service, const SpineOptions& options)
    : Spine(plan, service, options, Settings(plan.definitions(), service.definition, options)) {}

Spine::Spine(const Plan& plan, const Service& service, const SpineOptions& options, const Settings& settings)
    : service_(service),
      name_(options.table ? "the spine" : options.path),
      data_(open_spine(
          options, service,
          {.expected = {settings.timestamp},
           .text = settings.time.format.empty() ? std::vector<std::string>() : std::vector{settings.timestamp},
           .decimal_separator = settings.decimal_separator,
           .infer_from_all = plan.infers_from_all()})),
      time_reader_(settings.time, TimeReader::Role::kSpine),
      time_(find(settings.timestamp, "the time (--spine-timestamp names another)")) {
  for (size_t i = 0; i < service.input_count; ++i) {
    const bool is_request = i < service.definition.request.size();
    inputs_.push_back(find(service.scope[i].name,
                           is_request ? "a `request` input" : "a key (a service's `keys` can map it to another)"));
    data_.require(inputs_.back());
  }
  for (const Field& output : service.outputs()) {
    if (!find_field(data_.schema(), output.name)) continue;
    throw DefinitionError("the spine already has a column {}, which is the name of a feature; drop or rename it",
                          quote(output.name));
  }
  const Type& time_type = data_.schema()[time_].type;
  const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(time_type.get());
  const bool is_absolute = timestamp ? !timestamp->timezone().empty() : arrow::is_numeric(time_type->id());
  if (settings.zones_differ && !is_absolute) {
    throw DefinitionError("the sources' time zones differ, and the spine's times have none; set --spine-timezone");
  }
}

size_t Spine::find(const std::string& name, std::string_view role) const {
  if (const auto column = find_field(data_.schema(), name)) return *column;
  throw DefinitionError("{} lacks {}: {}", name_, role, unknown_name("column", name, names_of(data_.schema())));
}

std::vector<size_t> Spine::needed_columns() const {
  std::set<size_t> columns(inputs_.begin(), inputs_.end());
  columns.insert(time_);
  return {columns.begin(), columns.end()};
}

Schema Spine::output_schema() const {
  Schema schema = data_.schema();
  std::ranges::copy(service_.outputs(), std::back_inserter(schema));
  return schema;
}

void Spine::conform(Batch& batch) const {
  for (size_t column = 0; Array& array : batch.columns) {
    const Type& type = data_.schema()[column++].type;
    if (!array->type()->Equals(type)) array = check(arrow::compute::Cast(*array, type));
  }
}

Vector<Instant> Spine::times(const Batch& batch) const {
  return batch.origin.blame(data_.schema()[time_].name, [&] { return time_reader_.read(batch.columns[time_]); });
}

Column Spine::keys(const Batch& batch, const JoinDefinition& join, const View& view) const {
  std::vector<Array> parts;
  Schema fields;
  for (const Marked& key : join.spine_keys) {
    const size_t column = find(key.text, "a key");
    parts.push_back(batch.columns[column]);
    fields.push_back(data_.schema()[column]);
  }
  return make_key(parts, view.key_types, fields, batch.rows, batch.origin);
}

Array Spine::input(const Batch& batch, size_t index) const {
  const Field& field = service_.scope[index];
  if (field.type->id() == arrow::Type::NA) return nullptr;
  return batch.origin.blame(field.name,
                            [&] { return convert(batch.columns[inputs_[index]], field.type, Strictness::kValue); });
}

}  // namespace tilesaw
