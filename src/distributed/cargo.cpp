#include "distributed/cargo.h"

#include <arrow/array/array_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>

#include "aggregate/wire.h"
#include "base/sort.h"
#include "base/status.h"
#include "offline/partitioning.h"
#include "value/buffers.h"
#include "value/ipc.h"

namespace tilesaw {

template <>
struct wire::Members<Origin> {
  static auto of(auto& origin) { return std::tie(origin.name, origin.counts_lines, origin.first); }
};

namespace {

template <class T>
void write_taken(const Vector<T>& values, std::span<const Row> rows, TileWriter& out) {
  out.write_size(rows.size() * sizeof(T));
  char* const room = out.buffer().extend(rows.size() * sizeof(T));
  for (size_t i = 0; i < rows.size(); ++i) store_unaligned(room + i * sizeof(T), values[rows[i]]);
}

template <class T>
void append_read(TileReader& in, Vector<T>& values) {
  const auto bytes = in.read_value<Bytes>();
  const size_t held = values.size();
  values.resize(held + bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data() + held));
}

void append_column(TileReader& in, size_t rows, Column& column) {
  column.form = static_cast<Form>(in.read<uint8_t>());
  if (in.read_flag()) {
    column.valid.resize(column.size(), 1);
    append_read(in, column.valid);
  }
  if (column.form == Form::kWord) append_read(in, column.words);
  for (size_t row = 0; column.form != Form::kWord && row < rows; ++row) column.bytes.push_back(in.read_value<Bytes>());
  if (!column.valid.empty()) column.valid.resize(column.size(), 1);
}

// In the order in which they travel.
std::vector<Column*> columns_of(ViewEvents& events) {
  std::vector<Column*> columns = {&events.key, &events.time};
  if (events.sequence) columns.push_back(&*events.sequence);
  if (events.arrival) columns.push_back(&*events.arrival);
  if (auto& identity = events.identity) {
    for (Column* column : {&identity->id, &identity->contents, &identity->passed}) columns.push_back(column);
  }
  for (Column& input : events.inputs) columns.push_back(&input);
  return columns;
}

// How far each row is from its origin's first.
Column offsets_of(const Batch& batch) {
  const Origin& origin = batch.origin;
  Vector<Word> offsets(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) {
    offsets[row] = static_cast<Word>(origin.lines ? (*origin.lines)[origin.skipped + row] : origin.skipped + row);
  }
  return Column::of(std::move(offsets));
}

}  // namespace

Vector<Row> route_keys(const Column& keys, size_t tasks) {
  Vector<uint64_t> hashes = hash_keys(keys);
  for (uint64_t& hash : hashes) hash <<= 32;  // The other half is for the partitions within a task.
  return partition_keys(keys, hashes, tasks);
}

void pack_columns(std::span<const Column* const> columns, std::span<const Row> rows, TileWriter& out) {
  out.write_size(columns.size());
  out.write_size(rows.size());
  for (const Column* column : columns) {
    out.write<uint8_t>(static_cast<uint8_t>(column->form));
    out.write<uint8_t>(!column->valid.empty());
    if (!column->valid.empty()) write_taken(column->valid, rows, out);
    if (column->form == Form::kWord) {
      write_taken(column->words, rows, out);
    } else {
      for (const Row row : rows) out.write_value(column->bytes[row]);
    }
  }
}

std::vector<Column> unpack_columns(const Mail& mail, const std::function<void(TileReader&)>& read_header) {
  std::vector<Column> columns;
  for (const auto& packet : mail.packets) {
    TileReader in{Bytes(*packet)};
    if (read_header) read_header(in);
    columns.resize(in.read_size());
    const size_t rows = in.read_size();
    for (Column& column : columns) append_column(in, rows, column);
  }
  for (Column& column : columns) column.owner = mail.packets[0]->parent();
  return columns;
}

void pack_events(const View& view, const SourceRows& rows, size_t channel, size_t tasks, Outbox& outbox) {
  ViewEvents events(view, rows);
  std::vector<Column*> columns = columns_of(events);
  // A conflict between two rows with one id is reported with the places of both.
  Column offsets = rows.id ? offsets_of(rows.batch) : Column();
  if (rows.id) columns.push_back(&offsets);
  const Grouping by_task = group_rows(route_keys(events.key, tasks), tasks + 1);
  for (size_t task = 0; task < tasks; ++task) {
    if (by_task.group(task).empty()) continue;
    TileWriter& out = outbox.begin(task, channel);
    if (rows.id) wire::write(out, std::pair(rows.batch.origin, by_task.group(task).size()));
    pack_columns(columns, by_task.group(task), out);
  }
}

void unpack_events(const Mail& mail, ViewHistory& history) {
  const View& view = history.view();
  Column addresses;
  std::vector<Column> columns = unpack_columns(mail, [&](TileReader& in) {
    if (!view.source.id) return;
    std::pair<Origin, size_t> header;
    wire::read(in, header);
    addresses.words.insert(addresses.words.end(), header.second, history.first_address(header.first));
  });
  for (size_t row = 0; row < addresses.size(); ++row) addresses.words[row] += columns.back().words[row];

  ViewEvents events;
  if (view.source.sequence) events.sequence.emplace();
  if (history.has_arrivals()) events.arrival.emplace();
  if (view.source.id) events.identity = ViewEvents::Identity();
  events.inputs.resize(view.inputs.size());
  for (size_t next = 0; Column* column : columns_of(events)) *column = std::move(columns.at(next++));
  history.add(std::move(events), std::move(addresses), mail.position);
}

void pack_rows(const Batch& batch, std::span<const Row> targets, size_t channel, size_t tasks, Outbox& outbox) {
  Grouping by_task = group_rows(targets, tasks);
  const arrow::UInt32Array order(std::ssize(targets), adopt(std::move(by_task.rows)));
  Schema schema;
  std::vector<Array> columns;
  for (const Array& column : batch.columns) {
    schema.push_back({.type = column->type()});
    columns.push_back(check(arrow::compute::Take(*column, order, arrow::compute::TakeOptions::NoBoundsCheck())));
  }
  const auto rows = arrow::RecordBatch::Make(to_arrow(schema), order.length(), std::move(columns));
  for (size_t task = 0; task < tasks; ++task) {
    const Row count = by_task.starts[task + 1] - by_task.starts[task];
    if (count > 0) ipc::write_rows(*rows->Slice(by_task.starts[task], count), outbox.begin(task, channel).buffer());
  }
}

Batch unpack_rows(const Mail& mail, const Schema& schema) {
  const auto arrow_schema = to_arrow(schema);
  arrow::RecordBatchVector parts;
  for (const auto& packet : mail.packets) parts.push_back(ipc::read_rows(arrow_schema, packet));
  const auto rows = check(arrow::ConcatenateRecordBatches(parts));
  return {.columns = rows->columns(), .rows = static_cast<size_t>(rows->num_rows())};
}

}  // namespace tilesaw
