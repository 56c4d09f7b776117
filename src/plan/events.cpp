#include "plan/events.h"

#include <numeric>
#include <set>

#include <arrow/array/array_base.h>

#include "plan/arrival.h"
#include "text/format.h"
#include "value/from_arrow.h"
#include "value/hash.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

void mix_into(Vector<Word>& hashes, const Array& array) {
  const Column column = from_arrow(array);
  column.visit([&](auto values) {
    for (size_t row = 0; row < hashes.size(); ++row) {
      hashes[row] = static_cast<Word>(stable_hash(values[row], hashes[row] + column.is_valid(row)));
    }
  });
}

Column as_bucket(const Array& array) {
  Column values = from_arrow(array);
  if (is_text(array->type())) return values;
  // Through the engine's form, so that -0 is 0 and NaN is null.
  const Array plain = to_arrow(std::move(values), plain_type(array->type()));
  const Formatter format = text_formatter(plain);
  ColumnBuilder out(Form::kText, plain->length());
  for (int64_t row = 0; row < plain->length(); ++row) {
    if (plain->IsNull(row)) {
      out.add_null();
    } else {
      format(row, out.buffer());
      out.end_value();
    }
  }
  return out.finish();
}

// Gives the rows of `column` back their places among `rows` rows. The others get any value.
Column spread(const Column& column, std::span<const Row> kept, size_t rows) {
  if (kept.empty()) return Column::nulls(column.form, rows);
  Vector<Row> from(rows, 0);
  for (Row i = 0; i < kept.size(); ++i) from[kept[i]] = i;
  return take(column, from);
}

}  // namespace

SourceRows::SourceRows(const Source& source, const Batch& batch, Vector<Instant> times)
    : batch(batch), times(std::move(times)) {
  if (source.sequence) sequence = from_arrow(batch.columns[*source.sequence]);
}

SourceRows::SourceRows(const Source& source, const Batch& batch)
    : SourceRows(source, batch, batch.origin.blame(source.data.schema()[source.time].name, [&] {
        return source.time_reader.read(batch.columns[source.time]);
      })) {
  if (source.id) {
    id = from_arrow(batch.columns[*source.id]);
    contents = Vector<Word>(batch.rows, 0);
    for (size_t column = 0; column < batch.columns.size(); ++column) {
      if (!tells_arrival(source, column)) mix_into(contents, batch.columns[column]);
    }
  }
}

std::vector<size_t> needed_columns(const Source& source, std::span<const View* const> views) {
  std::set<size_t> columns = {source.time};
  if (source.sequence) columns.insert(*source.sequence);
  if (source.arrival) columns.insert(*source.arrival);
  for (size_t column = 0; source.id && column < source.data.schema().size(); ++column) columns.insert(column);
  for (const View* view : views) columns.insert(view->program.inputs().begin(), view->program.inputs().end());
  return {columns.begin(), columns.end()};
}

void scan_source(const Source& source, std::span<const View* const> views, size_t batch_rows,
                 const std::function<void(const SourceRows&, Dataset::Position)>& consume, Arrivals arrivals) {
  source.data.scan(needed_columns(source, views), batch_rows, [&](const Batch& batch, Dataset::Position position) {
    SourceRows rows(source, batch);
    if (arrivals == Arrivals::kReplayed && source.definition.arrival) rows.arrivals = read_arrivals(source, rows);
    consume(rows, position);
  });
}

ViewEvents::ViewEvents(const View& view, const SourceRows& rows) {
  const Batch& batch = rows.batch;
  const RowProgram::Result result = view.program.run(batch);
  filtered = batch.rows - result.rows;
  for (const View::Input& input : view.inputs) {
    const Array& array = result.outputs[input.output];
    inputs.push_back(input.is_bucket ? as_bucket(array) : from_arrow(array));
  }
  const auto key_from = [&](const RowProgram::Result& keys) {
    return make_key(keys.outputs, view.key_types, view.program.outputs(), keys.rows, batch.origin);
  };

  if (result.kept && !rows.id) {
    key = key_from(result);
    time = Column::of(take(rows.times, *result.kept));
    if (rows.sequence) sequence = take(*rows.sequence, *result.kept);
    if (rows.arrivals) arrival = Column::of(take(*rows.arrivals, *result.kept));
    return;
  }
  key = result.kept ? key_from(view.all_keys.value().run(batch)) : key_from(result);
  time = Column::of(rows.times);
  sequence = rows.sequence;
  if (rows.arrivals) arrival = Column::of(*rows.arrivals);
  if (!rows.id) return;
  identity = {.id = *rows.id,
              .contents = Column::of(rows.contents),
              .passed = Column::of(Vector<Word>(batch.rows, !result.kept))};
  // To a view that uses their arrivals, copies that differ in them are in conflict.
  for (const size_t column : view.program.inputs()) {
    if (tells_arrival(view.source, column)) mix_into(identity->contents.words, batch.columns[column]);
  }
  if (!result.kept) return;
  for (const Row row : *result.kept) identity->passed.words[row] = 1;
  for (Column& input : inputs) input = spread(input, *result.kept, batch.rows);
}

}  // namespace tilesaw
