#include "plan/source.h"

#include <arrow/table.h>

#include "base/names.h"
#include "base/status.h"
#include "plan/arrival.h"
#include "plan/source_options.h"
#include "read/query_reader.h"
#include "read/table_reader.h"
#include "read/warehouse_reader.h"
#include "sql/database.h"

namespace tilesaw {
namespace {

TextOptions text_options(const Definitions& definitions, size_t index, const Schema& declared) {
  const SourceDefinition& source = definitions.sources[index];
  TextOptions options{.expected = {source.timestamp.text}, .decimal_separator = source.decimal_separator};
  const auto expect = [&](const Marked& column, bool is_identifier) {
    if (column && !find_name(options.expected, column.text)) options.expected.push_back(column.text);
    if (is_identifier) options.identifiers.push_back(column.text);
  };
  expect(source.id, true);
  expect(source.sequence, false);
  const Marked arrival = source.arrival ? source.arrival->column : Marked();
  if (source.has_history()) expect(arrival, false);
  for (const ViewDefinition& view : definitions.views) {
    if (view.source != index) continue;
    options.may_use_others |= view.where || !view.select.empty();
    for (const Marked& key : view.keys) {
      expect(key, true);
      if (const auto alias = find_name(view.select, key.text, &Named::name)) {
        options.identifiers.push_back(view.select[*alias].value.text);
      }
    }
    for (const FeatureDefinition& feature : view.features) {
      expect(feature.input, false);
      expect(feature.bucket, true);
    }
  }
  options.declare(declared);
  if (!source.time.format.empty()) options.text.insert(options.text.end(), {source.timestamp.text, arrival.text});
  return options;
}

Dataset open_in_warehouse(const Definitions& definitions, const SourceDefinition& source, const Schema& declared,
                          const std::string& name) {
  const Marked& driver = source.warehouse->driver;
  adbc::Options options;
  for (const Named& option : source.warehouse->options) options.emplace_back(option.name, option.value.text);
  auto warehouse =
      driver.mark.blame([&] { return std::make_unique<Warehouse>(driver.text, options, definitions.base, name); });
  return source.query.mark.blame(
      [&] { return Dataset(open_warehouse_query(std::move(warehouse), source.query.text, declared, name)); });
}

Schema declared_columns(const SourceDefinition& source) {
  Schema declared;
  for (const Named& column : source.columns) {
    declared.push_back(
        {.name = column.name, .type = column.value.mark.blame([&] { return sql_type(column.value.text); })});
  }
  return declared;
}

Dataset open_history(const Definitions& definitions, size_t index, const Schema& declared, bool infer_from_all) {
  const SourceDefinition& source = definitions.sources[index];
  const std::string name = "source " + quote(source.name);

  if (source.stand_in) return Dataset(source.stand_in(declared));
  if (source.table) return Dataset(open_table(source.table, name));
  if (source.warehouse) return open_in_warehouse(definitions, source, declared, name);
  if (source.query) {
    return source.query.mark.blame([&] { return Dataset(open_query(source.query.text, definitions.base, name)); });
  }
  if (source.path) {
    TextOptions options = text_options(definitions, index, declared);
    options.infer_from_all = infer_from_all;
    return source.path.mark.blame(
        [&] { return Dataset::open(Location::parse(source.path.text, definitions.base), options); });
  }
  if (declared.empty()) source.mark.fail("{} needs a `path`, a `query` or `columns`", name);
  return Dataset(open_empty(declared));
}

}  // namespace

TextOptions history_text_options(const Definitions& definitions, size_t index) {
  return text_options(definitions, index, declared_columns(definitions.sources[index]));
}

Source Source::open(const Definitions& definitions, size_t index, bool infer_from_all) {
  const SourceDefinition& definition = definitions.sources[index];
  const Schema declared = declared_columns(definition);
  Source source{.definition = definition,
                .data = open_history(definitions, index, declared, infer_from_all),
                .time_reader = TimeReader(definition.time, TimeReader::Role::kEvents)};

  const auto find = [&](const std::string& name, const Mark& mark) {
    const auto column = find_field(source.data.schema(), name);
    if (!column) mark.fail("in {}, {}", source.subject(), unknown_name("column", name, names_of(source.data.schema())));
    return *column;
  };
  source.time = find(definition.timestamp.text, definition.timestamp.mark);
  if (definition.id) source.id = find(definition.id.text, definition.id.mark);
  if (definition.sequence) source.sequence = find(definition.sequence.text, definition.sequence.mark);
  if (const Marked column = definition.arrival.value_or(ArrivalDefinition()).column) {
    // Only a backfill needs it, and a log can supply it.
    const bool is_history = definition.has_history() && !definition.stand_in;
    source.arrival = is_history ? find(column.text, column.mark) : find_field(source.data.schema(), column.text);
  }
  source.data.require(source.time);
  for (const ViewDefinition& view : definitions.views) {
    for (const Marked& key : view.keys) {
      if (const auto column = find_field(source.data.schema(), key.text); column && view.source == index) {
        source.data.require(*column);
      }
    }
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    const size_t column = find(declared[i].name, definition.columns[i].value.mark);
    // The time reader knows units, formats and zones, which a cast does not.
    const bool is_untyped = source.data.schema()[column].type->id() == arrow::Type::NA;
    if ((column != source.time && column != source.arrival) || is_untyped)
      source.data.declare(column, declared[i].type);
  }
  if (source.sequence && !source.data.schema()[*source.sequence].doubt.empty()) {
    throw DataError("{}", source.data.schema()[*source.sequence].doubt);
  }
  source.time = find_field(source.data.schema(), kExactTime).value_or(source.time);
  if (const auto logged = find_field(source.data.schema(), kLoggedArrival)) source.arrival = logged;
  return source;
}

Dataset Source::open_events(const Definitions& definitions, const Location& location, bool infer_from_all) const {
  Schema known = data.schema();
  known.erase(known.begin() + static_cast<ptrdiff_t>(time));
  TextOptions options = text_options(definitions, &definition - definitions.sources.data(), known);
  options.infer_from_all = infer_from_all;
  if (is_text(data.schema()[time].type)) options.text.push_back(definition.timestamp.text);
  return Dataset::open(location, options);
}

std::string Source::subject() const {
  return "source " + quote(definition.name) + (definition.path ? " (" + definition.path.text + ")" : "");
}

}  // namespace tilesaw
