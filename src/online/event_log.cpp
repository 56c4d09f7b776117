#include "online/event_log.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "aggregate/tile_bytes.h"
#include "base/names.h"
#include "base/parallel.h"
#include "base/status.h"
#include "value/buffers.h"
#include "value/from_arrow.h"
#include "value/ipc.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

// An entry is the size of its schema, and then Arrow's messages for the schema and the rows.
using SchemaSize = uint64_t;

class LogReader final : public Reader {
 public:
  LogReader(std::shared_ptr<const Store> store, SourceDefinition source, Schema schema, LogPosition first,
            LogPosition end)
      : store_(std::move(store)), source_(std::move(source)), first_(first), end_(end) {
    schema_ = std::move(schema);
    for (LogPosition next = first; next < end;) {
      const LogSlice slice = store_->read_log(source_.name, next, end);
      for (const LogSlice::Entry& entry : slice.entries) bytes_ += entry.bytes.size();
      next = slice.entries.empty() ? end : next + slice.entries.size();
    }
    rows_ = bytes_ / (sizeof(Word) * schema_.size());
  }

  Pieces read(std::vector<size_t> columns, size_t /*batch_rows*/) const override {
    return [this, columns, next = first_] mutable -> Piece {
      if (next == end_) return nullptr;
      auto slice = std::make_shared<LogSlice>(store_->read_log(source_.name, next, end_));
      if (slice->entries.empty()) throw StoreError("the log of source {} was trimmed meanwhile", quote(source_.name));
      next += slice->entries.size();
      return [this, columns, slice](const Emit& emit) {
        Batch batch = LogCursor(*store_, source_, schema_, columns).decode(std::move(*slice)).batch;
        const std::vector<Array> all = std::exchange(batch.columns, {});
        for (const size_t column : columns) batch.columns.push_back(all[column]);
        emit(std::move(batch));
      };
    };
  }

 private:
  std::shared_ptr<const Store> store_;
  SourceDefinition source_;
  LogPosition first_;
  LogPosition end_;
};

}  // namespace

ByteBuffer encode_entry(const GivenRows& events) {
  ByteBuffer entry;
  const std::string schema = ipc::write_schema(events.schema);
  store_unaligned(entry.extend(sizeof(SchemaSize)), SchemaSize{schema.size()});
  entry.append(schema);
  ipc::write_rows(
      *arrow::RecordBatch::Make(to_arrow(events.schema), static_cast<int64_t>(events.batch.rows), events.batch.columns),
      entry);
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

std::shared_ptr<arrow::RecordBatch> LogCursor::decode(LogSlice::Entry entry) {
  const std::shared_ptr<arrow::Buffer> bytes = adopt(std::move(entry.bytes));
  const auto schema_size = TileReader(Bytes(*bytes)).read<SchemaSize>();
  if (const Bytes schema = Bytes(*bytes).substr(sizeof(SchemaSize), schema_size); schema != entry_schema_bytes_) {
    entry_schema_ = ipc::read_schema(schema);
    entry_schema_bytes_ = schema;
    const Schema fields = from_arrow(*entry_schema_);
    entry_columns_.clear();
    for (const size_t column : columns_) entry_columns_.push_back(find_field(fields, schema_[column].name));
  }
  auto rows =
      ipc::read_rows(entry_schema_, arrow::SliceBuffer(bytes, static_cast<int64_t>(sizeof(SchemaSize) + schema_size)));
  if (entry.duplicates.empty()) return rows;
  Vector<Word> is_kept(rows->num_rows(), 1);
  for (const Row row : entry.duplicates) is_kept.at(row) = 0;
  return check(arrow::compute::Filter(rows, to_arrow(Column::of(std::move(is_kept)), arrow::boolean()))).record_batch();
}

Array LogCursor::conform(const Array& array, size_t column) const {
  const Field& field = schema_[column];
  if (array->type()->Equals(field.type)) return array;
  try {
    const bool is_time = same_name(field.name, source_.timestamp.text);
    return to_plain(is_time ? time_reader_.respell(array, field.type) : convert(array, field.type, Strictness::kValue));
  } catch (const RowError& error) {
    throw DataError("the log of source {}, column {}: {}", quote(source_.name), quote(field.name), error.what());
  }
}

LogCursor::Run LogCursor::decode(LogSlice slice) {
  Run run{.batch = {.columns = std::vector<Array>(schema_.size()),
                    .origin = {.name = "the log of source " + quote(source_.name)}}};
  std::vector<std::vector<Array>> parts(columns_.size());
  for (LogSlice::Entry& entry : slice.entries) {
    const auto rows = decode(std::move(entry));
    run.entry_ends.push_back(run.batch.rows += rows->num_rows());
    for (size_t i = 0; i < columns_.size(); ++i) {
      parts[i].push_back(entry_columns_[i]
                             ? conform(rows->column(static_cast<int>(*entry_columns_[i])), columns_[i])
                             : check(arrow::MakeArrayOfNull(schema_[columns_[i]].type, rows->num_rows())));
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

std::vector<LogPosition> use_logs_as_history(Definitions& definitions, const std::shared_ptr<const Store>& store) {
  std::vector<LogPosition> ends;
  for (SourceDefinition& source : definitions.sources) {
    const LogSlice log = store->read_log(source.name, 0, 0);
    ends.push_back(log.end);
    if (source.has_history() || source.columns.empty()) continue;
    source.stand_in = [store, source, first = log.first, end = log.end](const Schema& declared) {
      return std::make_unique<LogReader>(store, source, declared, first, end);
    };
  }
  return ends;
}

}  // namespace tilesaw
