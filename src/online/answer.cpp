#include "online/answer.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/status.h"
#include "value/from_arrow.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

Array list_unavailable(const Answer& answer) {
  ColumnBuilder out(Form::kEncoded, answer.rows);
  auto next = answer.unavailable.begin();
  for (Row row = 0; row < answer.rows; ++row) {
    for (; next != answer.unavailable.end() && next->row == row; ++next) {
      encoding::append_key(out.buffer(), Bytes((*answer.schema)[next->feature].name), Form::kText);
      encoding::append_item(out.buffer(), answer.reasons[next->reason], Form::kText);
    }
    out.end_list();
  }
  return to_arrow(out.finish(), arrow::list(arrow::struct_({{"feature", arrow::utf8()}, {"reason", arrow::utf8()}})));
}

}  // namespace

Array Answer::take_feature(size_t index) {
  if (index >= columns.size()) return derived[index - columns.size()];
  return to_arrow(std::move(columns[index]), (*schema)[index].type);
}

std::vector<Array> Answer::take_features() {
  std::vector<Array> arrays(schema->size());
  for (size_t index = 0; index < arrays.size(); ++index) arrays[index] = take_feature(index);
  return arrays;
}

Formatter Answer::take_as_json(size_t index, JsonStyle style) {
  const auto id = (*schema)[index].type->id();
  const bool is_number = id == arrow::Type::DOUBLE || (id == arrow::Type::INT64 && !style.quotes_integers);
  if (index >= columns.size() || !is_number) return json_formatter(take_feature(index), style);
  // For a row or two, making an array would cost many times as much as writing it.
  return [column = &columns[index], id](int64_t row, ByteBuffer& out) {
    if (!column->is_valid(row)) return out.append("null");
    const Word word = column->words[row];
    id == arrow::Type::INT64 ? append_integer(word, out) : append_json_double(word_to_double(word), out);
  };
}

std::shared_ptr<arrow::RecordBatch> Answer::take_batch() {
  std::vector<Array> arrays = take_features();
  auto fields = arrow_schema;
  if (!unavailable.empty()) {
    arrays.push_back(list_unavailable(*this));
    fields = check(fields->AddField(fields->num_fields(), arrow::field(kUnavailableColumn, arrays.back()->type())));
  }
  return arrow::RecordBatch::Make(fields, static_cast<int64_t>(rows), std::move(arrays));
}

}  // namespace tilesaw
