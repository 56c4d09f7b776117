#include "job/feeder.h"

#include <numeric>

#include <arrow/type.h>

#include "base/names.h"
#include "query/record_key.h"
#include "read/json_records.h"
#include "value/to_arrow.h"

namespace tilesaw::tilesql {
namespace {

constexpr Duration kClockSkew = kMinute;

std::string why_late(const LateRow& row, Instant sealed) {
  return fmt::format("late: windows that end by {} have closed{}", format_instant(sealed),
                     row.still_counts ? "; it counts in those of its windows that are open" : "");
}

}  // namespace

Feeder::Feeder(const JobOptions& options, const Query& query, const FixedTopic& topic)
    : options_(options), query_(query), topic_(topic), format_(EventFormat::create(options)) {}

std::string Feeder::locate(const kafka::Record& record) const {
  return fmt::format("{}, partition {}, offset {}", topic_.name(), record.partition, record.offset);
}

auto Feeder::blame(Records records, const Prepared::Part& part, auto action) const {
  try {
    return action();
  } catch (const RowError& error) {
    throw DataError("{}: {}", locate(records[part.records[error.row()]]), error.what());
  }
}

Schema Feeder::infer_columns(Records sample) const {
  Vector<Bytes> values;
  for (const kafka::Record& record : sample) values.push_back(record.value);
  return values.empty() ? Schema() : topic_.patience().retry([&] { return format_->infer(values, query_); });
}

std::optional<TileType> Feeder::infer_tile_type(Records sample) const {
  const Prepared::Part part = decode_tiles(sample);
  if (part.records.empty()) return std::nullopt;
  return blame(sample, part, [&] { return type_of_first_tile(part.batch); });
}

Feeder::Prepared Feeder::prepare(Records records, const Aggregation& aggregation) const {
  return topic_.patience().retry([&] {
    Prepared prepared{.watermarks = PartitionWatermarks(topic_.partitions()), .tally = {.read = records.size()}};
    if (options_.reads_tiles) {
      prepare_tiles(records, aggregation, prepared);
      return prepared;
    }
    Vector<Row> all(records.size());
    std::ranges::iota(all, 0);
    sift(
        all, [&](std::span<const Row> chosen) { return prepare_events(records, chosen, aggregation, prepared); },
        [&](Row record, std::string reason) {
          refuse_narrow_types(records[record], aggregation);
          prepared.letters.push_back({records[record], std::move(reason)});
          ++prepared.tally.rejected;
        });
    return prepared;
  });
}

RecordKinds Feeder::prepare_events(Records records, std::span<const Row> chosen, const Aggregation& aggregation,
                                   Prepared& prepared) const {
  Vector<Bytes> values(chosen.size());
  std::ranges::transform(chosen, values.begin(), [&](Row record) { return records[record].value; });
  if (std::ranges::any_of(values, &Bytes::empty)) throw DataError("the record has no value");
  const Intake& intake = aggregation.intake();
  auto batch = format_->read(values, aggregation.input(), intake.columns(), aggregation.query());
  if (!batch) return std::move(batch.error());
  try {
    prepare_part(records, chosen, *batch, intake, prepared);
    return {};
  } catch (const DataError&) {
    // Each call of DuckDB takes long, so rows that fail there are not sought by halving.
    RecordKinds kinds(chosen.size(), 0);
    for (const Row row : chosen.size() > 1 ? intake.failing_rows(*batch) : Vector<Row>()) kinds[row] = row + 1;
    if (!are_mixed(kinds)) throw;
    return kinds;
  }
}

void Feeder::prepare_part(Records records, std::span<const Row> chosen, const Batch& batch, const Intake& intake,
                          Prepared& prepared) const {
  const Vector<Instant> times = intake.times(batch);
  const Instant now = wall_clock() + kDay * intake.has_dates();  // Today's date stands for its last microsecond.
  if (const Instant newest = std::ranges::max(times); newest > now + options_.max_future) {
    throw DataError("{} is further in the future than --max-future allows", format_instant(newest));
  }
  prepared.parts.push_back(
      {.records = {chosen.begin(), chosen.end()}, .batch = batch, .taken = intake.take(batch, &times)});
  for (size_t row = 0; row < chosen.size(); ++row) {
    prepared.watermarks.note(records[chosen[row]].partition, times[row], now + kClockSkew);
  }
}

bool Feeder::can_read(Bytes value, const Schema& columns, const Aggregation& aggregation) const try {
  return format_->read({&value, 1}, columns, aggregation.intake().columns(), aggregation.query()).has_value();
} catch (const Outage&) {
  throw;
} catch (const DataError&) {
  return false;
}

void Feeder::refuse_narrow_types(const kafka::Record& record, const Aggregation& aggregation) const {
  const Schema found = format_->infer({&record.value, 1}, query_);
  const Schema& narrow = aggregation.input();
  Schema wide = narrow;
  std::optional<size_t> changed;
  for (const size_t column : aggregation.intake().columns()) {
    const auto own = find_field(found, narrow[column].name);
    // A fraction would change how every other key is spelt.
    const bool is_whole_key = narrow[column].type->id() == arrow::Type::INT64 && query_.has_key(narrow[column].name);
    if (!own || is_whole_key || find_field(options_.declared, narrow[column].name)) continue;
    wide[column].type = widen(narrow[column].type, found[*own].type);
    if (!wide[column].type->Equals(narrow[column].type)) changed = column;
  }
  if (!changed || can_read(record.value, narrow, aggregation) || !can_read(record.value, wide, aggregation)) return;
  const Field& field = wide[*changed];
  throw NarrowType(
      field,
      fmt::format("{0}: the first records made column {1} {2}, and this one needs {3}. Start a new job "
                  "with --columns '{4}={3}', or resume with --columns '{4}={2}' to go on without what does not fit",
                  locate(record), quote(field.name), type_name(narrow[*changed].type), type_name(field.type),
                  field.name));
}

Feeder::Prepared::Part Feeder::decode_tiles(Records records) const {
  Prepared::Part part;
  for (Row row = 0; row < records.size(); ++row) {
    if (records[row].value.data()) part.records.push_back(row);  // Others are tombstones.
  }
  ColumnBuilder entities(Form::kText, part.records.size());
  Column buckets;
  Column tiles{.form = Form::kText};
  for (const Row row : part.records) {
    try {
      buckets.words.push_back(read_record_key(records[row].key, entities.buffer()));
    } catch (const DataError& error) {
      throw DataError("{}: the record is not a tile: {}", locate(records[row]), error.what());
    }
    entities.end_value();
    tiles.bytes.push_back(records[row].value);
  }
  const Schema schema = tile_schema();
  part.batch = {.columns = {to_arrow(entities.finish(), schema[0].type), to_arrow(std::move(buckets), schema[1].type),
                            to_arrow(std::move(tiles), schema[2].type)},
                .rows = part.records.size(),
                .origin = {.name = topic_.name()}};
  return part;
}

void Feeder::prepare_tiles(Records records, const Aggregation& aggregation, Prepared& prepared) const {
  Prepared::Part& part = prepared.parts.emplace_back(decode_tiles(records));
  part.taken = blame(records, part, [&] { return aggregation.intake().take(part.batch, nullptr); });
  for (size_t row = 0; const Instant bucket : aggregation.intake().times(part.batch)) {
    prepared.watermarks.note(records[part.records[row++]].partition, bucket);
  }
}

void Feeder::add(Records records, Prepared& prepared, Aggregation& aggregation) const {
  for (Prepared::Part& part : prepared.parts) {
    const std::vector<LateRow> late = blame(records, part, [&] {
      if (options_.reads_tiles) prepared.tally.repeated += aggregation.skip_repeats(part.taken);
      return aggregation.add(part.taken);
    });
    for (const LateRow& row : late) {
      prepared.letters.push_back(
          {records[part.records[row.row]], why_late(row, aggregation.groups().frontier().sealed)});
    }
    prepared.tally.late += late.size();
  }
  prepared.parts.clear();
}

}  // namespace tilesaw::tilesql
