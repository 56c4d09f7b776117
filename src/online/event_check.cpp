#include "online/event_check.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "base/names.h"
#include "base/status.h"
#include "online/keys.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

std::set<size_t> key_columns(const View& view) {
  std::set<size_t> columns;
  for (size_t key = 0; key < view.key_types.size(); ++key) columns.merge(view.program.lineage(key).columns);
  return columns;
}

void require_columns(const OnlineSource& online, const GivenRows& given, const Batch& batch, bool may_omit) {
  const Source& source = online.source();
  const auto is_given = [&](size_t column) { return batch.columns[column] != nullptr; };
  std::set<size_t> required = {source.time};
  const auto has_keys = [&](const View* view) {
    const std::set<size_t> columns = key_columns(*view);
    return columns.empty() || std::ranges::any_of(columns, is_given);
  };
  // Events that no view has a key for are surely a mistake.
  const bool is_keyless = std::ranges::none_of(online.plans(), has_keys);
  for (const View* view : online.plans()) {
    if (is_keyless) required.merge(key_columns(*view));
    if (!may_omit) required.insert(view->program.inputs().begin(), view->program.inputs().end());
  }
  for (const std::optional<size_t>& column : {source.id, source.sequence}) {
    if (column && !may_omit) required.insert(*column);
  }
  if (const auto missing = std::ranges::find_if_not(required, is_given); missing != required.end()) {
    throw DataError("{} lacks {}, which source {} needs; it has {}", batch.origin.name,
                    quote(source.data.schema()[*missing].name), quote(source.definition.name),
                    list_names(names_of(given.schema)));
  }
}

Array conform(const OnlineSource& online, const Array& array, size_t column) {
  const Source& source = online.source();
  const Type type = plain_type(source.data.schema()[column].type);
  if (column == source.time && type->id() != arrow::Type::NA) return to_plain(source.time_reader.respell(array, type));
  try {
    return to_plain(convert_given(array, type, strictness_of(online, column)));
  } catch (const RowError& error) {
    if (type->id() != arrow::Type::NA) throw;
    throw RowError(error.row(), "history has no values to give the column a type; set `columns` on the source");
  }
}

void refuse_future(const Source& source, const Batch& batch, std::span<const Instant> times) {
  const Instant latest = wall_clock() + source.definition.online.max_future;
  const auto future = std::ranges::find_if(times, [&](Instant time) { return time > latest; });
  if (future == times.end()) return;
  throw DataError("{}, column {}: {} is further in the future than `max_future` allows",
                  batch.origin.locate(future - times.begin()), quote(source.data.schema()[source.time].name),
                  format_instant(*future));
}

// A row claims its id under each view's key, and also its whole contents, which no change of keys affects.
Vector<Write::Claim> make_claims(const SourceRows& rows, const std::map<Fingerprint, Column>& keys) {
  const Vector<Key> ids = store_keys(*rows.id);
  std::vector<Vector<Key>> hashes;
  for (const auto& [fingerprint, column] : keys) hashes.push_back(store_keys(column));
  Vector<Write::Claim> claims;
  for (Row row = 0; row < ids.size(); ++row) {
    if (!rows.id->is_valid(row)) continue;
    const auto contents = static_cast<uint64_t>(rows.contents[row]);
    claims.push_back({.time = rows.times[row], .identity = contents, .contents = contents, .row = row});
    for (auto hash = hashes.begin(); const auto& [fingerprint, column] : keys) {
      const uint64_t identity = stable_hash(ids[row].bytes, (*hash++)[row].hash ^ fingerprint);
      if (column.is_valid(row))
        claims.push_back({.time = rows.times[row], .identity = identity, .contents = contents, .row = row});
    }
  }
  return claims;
}

}  // namespace

Strictness strictness_of(const OnlineSource& source, size_t column) {
  const auto is_key = [&](const View* view) { return key_columns(*view).contains(column); };
  return column == source.source().id || std::ranges::any_of(source.plans(), is_key) ? Strictness::kIdentity
                                                                                     : Strictness::kValue;
}

CheckedEvents::CheckedEvents(const OnlineSource& online, const GivenRows& given, bool may_omit) {
  const Source& source = online.source();
  const Schema& schema = source.data.schema();
  const std::vector<size_t> needed = needed_columns(source, online.plans());
  logged.batch = {.rows = given.batch.rows};
  batch = {.columns = std::vector<Array>(schema.size()), .rows = given.batch.rows, .origin = given.batch.origin};
  for (size_t i = 0; i < given.schema.size(); ++i) {
    const auto column = find_field(schema, given.schema[i].name);
    if (!column) {
      ignored_fields.push_back(given.schema[i].name);
      continue;
    }
    const Field& field = schema[*column];
    if (batch.columns[*column]) throw DataError("{} has the column {} twice", batch.origin.name, quote(field.name));
    // A column that is unused and has no type yet is logged as it came.
    const bool stays = field.type->id() == arrow::Type::NA && !std::ranges::contains(needed, *column);
    const Array& array = given.batch.columns[i];
    batch.columns[*column] =
        stays ? to_plain(array) : batch.origin.blame(field.name, [&] { return conform(online, array, *column); });
    logged.schema.push_back({.name = field.name, .type = batch.columns[*column]->type()});
    logged.batch.columns.push_back(batch.columns[*column]);
  }
  require_columns(online, given, batch, may_omit);
  for (size_t column = 0; column < schema.size(); ++column) {
    if (batch.columns[column]) continue;
    batch.columns[column] =
        check(arrow::MakeArrayOfNull(plain_type(schema[column].type), static_cast<int64_t>(batch.rows)));
  }

  SourceRows rows(source, batch);
  refuse_future(source, batch, rows.times);
  std::map<Fingerprint, Column> keys;
  for (const View* view : online.plans()) {
    ViewEvents events(*view, rows);
    if (rows.id) keys.try_emplace(fingerprint_keys(*view), std::move(events.key));
  }
  if (rows.id) claims = make_claims(rows, keys);
  times = std::move(rows.times);
}

}  // namespace tilesaw
