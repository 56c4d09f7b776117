#include "online/event_log.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "base/names.h"
#include "base/parallel.h"
#include "base/status.h"
#include "online/entry_parts.h"
#include "value/buffers.h"
#include "value/from_arrow.h"
#include "value/ipc.h"
#include "value/to_arrow.h"

namespace tilesaw {

ByteBuffer encode_entry(const Source& source, std::span<const Instant> times, const GivenRows& events, Route route) {
  Schema schema = {{.name = source.definition.timestamp.text, .type = arrow::int64()}};
  std::vector<Array> columns = {to_arrow(Column::of({times.begin(), times.end()}), arrow::int64())};
  std::ranges::copy(events.schema, std::back_inserter(schema));
  std::ranges::copy(events.batch.columns, std::back_inserter(columns));

  ByteBuffer entry;
  const std::string encoded = ipc::write_schema(schema);
  store_unaligned(entry.extend(sizeof(EntryHeader)),
                  EntryHeader{static_cast<uint32_t>(encoded.size()), true,
                              static_cast<uint32_t>(source.data.schema().size()), route == Route::kStreamed});
  store_unaligned(entry.extend(sizeof(Instant)), wall_clock());
  entry.append(encoded);
  ipc::write_rows(*arrow::RecordBatch::Make(to_arrow(schema), std::ssize(times), std::move(columns)), entry);
  return entry;
}

LogCursor::LogCursor(const Store& store, const SourceDefinition& source, Schema schema, std::vector<size_t> columns)
    : store_(store),
      source_(source),
      time_reader_(source.time, TimeReader::Role::kEvents),
      schema_(std::move(schema)),
      columns_(std::move(columns)) {
  for (Field& field : schema_) field.type = plain_type(field.type);
}

void LogCursor::lay_out(Bytes encoded_schema, size_t source_columns) {
  layout_ = {.encoded = std::string(encoded_schema), .schema = ipc::read_schema(encoded_schema)};
  Schema fields = from_arrow(*layout_.schema);
  const std::string time_column = std::exchange(fields[0].name, "");
  if (!same_name(time_column, source_.timestamp.text)) layout_.new_time = find_field(fields, source_.timestamp.text);
  for (const size_t column : columns_) layout_.columns.push_back(find_field(fields, schema_[column].name));
  if (std::ranges::all_of(layout_.columns, &std::optional<size_t>::has_value)) return;
  for (const Field& field : std::span(fields).subspan(1, source_columns)) {
    if (!find_field(schema_, field.name)) layout_.vanished = field.name;
  }
}

std::shared_ptr<arrow::RecordBatch> LogCursor::decode(LogSlice::Entry entry) {
  const std::shared_ptr<arrow::Buffer> bytes = adopt(std::move(entry.bytes));
  const EntryParts parts{Bytes(*bytes)};
  route_ = parts.header.is_streamed ? Route::kStreamed : Route::kPushed;
  arrival_ = parts.arrival;
  if (parts.schema != layout_.encoded) lay_out(parts.schema, parts.header.source_columns);
  auto rows = ipc::read_rows(layout_.schema, arrow::SliceBuffer(bytes, static_cast<int64_t>(parts.rows_start)));
  if (entry.duplicates.empty()) return rows;
  Vector<Word> is_kept(rows->num_rows(), 1);
  for (const Row row : entry.duplicates) is_kept.at(row) = 0;
  return check(arrow::compute::Filter(rows, to_arrow(Column::of(std::move(is_kept)), arrow::boolean()))).record_batch();
}

Array LogCursor::read_column(const arrow::RecordBatch& entry, size_t index) const {
  const Field& field = schema_[columns_[index]];
  const auto& logged = layout_.columns[index];
  const bool is_absent = !logged || entry.column(static_cast<int>(*logged))->type_id() == arrow::Type::NA;
  if (is_absent && route_ == Route::kStreamed && source_.stream &&
      find_name(source_.stream->select, field.name, &Named::name)) {
    throw DataError("the stream's `select` did not have it then");
  }
  if (!logged) {
    if (layout_.vanished.empty()) return nullptr;
    throw DataError("it is missing, and may be what was called {}", quote(layout_.vanished));
  }
  Array array = entry.column(static_cast<int>(*layout_.columns[index]));
  if (array->type()->Equals(field.type)) return array;
  const bool is_time = same_name(field.name, source_.timestamp.text);
  return to_plain(is_time ? time_reader_.respell(array, field.type) : convert(array, field.type, Strictness::kValue));
}

LogCursor::Run LogCursor::decode(LogSlice slice) {
  Run run{.batch = {.columns = std::vector<Array>(schema_.size()),
                    .origin = {.name = "the log of source " + quote(source_.name)}}};
  std::vector<std::vector<Array>> parts(columns_.size());
  for (LogSlice::Entry& entry : slice.entries) {
    const auto rows = decode(std::move(entry));
    run.entry_ends.push_back(run.batch.rows += rows->num_rows());
    run.entry_arrivals.push_back(arrival_);
    const Array time_column = rows->column(static_cast<int>(layout_.new_time.value_or(0)));
    const Vector<Instant> times = run.batch.origin.blame(source_.timestamp.text, [&] {
      return layout_.new_time ? time_reader_.read(time_column) : from_arrow(time_column).words;
    });
    run.times.insert(run.times.end(), times.begin(), times.end());
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Field& field = schema_[columns_[i]];
      Array array;
      try {
        array = read_column(*rows, i);
      } catch (const DataError& error) {
        run.faults[columns_[i]] =
            fmt::format("{}, column {}: {}", run.batch.origin.name, quote(field.name), error.what());
      }
      parts[i].push_back(array ? array : check(arrow::MakeArrayOfNull(field.type, rows->num_rows())));
    }
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    run.batch.columns[columns_[i]] = parts[i].size() == 1 ? parts[i][0] : check(arrow::Concatenate(parts[i]));
  }
  return run;
}

void LogCursor::for_each_run(LogPosition from, LogPosition to,
                             const std::function<void(const Run&, LogPosition)>& consume) {
  while (from < to) {
    stop_if_cancelled();
    LogSlice slice = store_.read_log(source_.name, from, to);
    const size_t count = slice.entries.size();
    if (count == 0) return;
    consume(decode(std::move(slice)), std::exchange(from, from + count));
  }
}

}  // namespace tilesaw
