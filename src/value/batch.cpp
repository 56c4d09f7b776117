#include "value/batch.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "base/names.h"

namespace tilesaw {

std::vector<std::string> names_of(const Schema& schema) {
  std::vector<std::string> names;
  for (const Field& field : schema) names.push_back(field.name);
  return names;
}

std::optional<size_t> find_field(const Schema& schema, std::string_view name) {
  return find_name(schema, name, &Field::name);
}

std::string Origin::locate(size_t row) const {
  const size_t offset = lines ? (*lines)[skipped + row] : skipped + row;
  return fmt::format("{}, {} {}", name, counts_lines ? "line" : "row", first + offset);
}

void Origin::fail(std::string_view column, const RowError& error) const {
  throw DataError("{}{}: {}", locate(error.row()), column.empty() ? "" : ", column " + quote(column), error.what());
}

Batch Batch::slice(size_t first, size_t count) const {
  Batch part{.rows = count, .origin = origin};
  part.origin.skipped += first;
  for (const Array& column : columns) {
    part.columns.push_back(column ? column->Slice(static_cast<int64_t>(first), static_cast<int64_t>(count)) : nullptr);
  }
  return part;
}

std::shared_ptr<arrow::Schema> to_arrow(const Schema& schema) {
  arrow::FieldVector fields;
  for (const Field& field : schema) fields.push_back(arrow::field(field.name, field.type));
  return arrow::schema(std::move(fields));
}

Schema from_arrow(const arrow::Schema& schema) {
  Schema fields;
  for (const auto& field : schema.fields()) fields.push_back({.name = field->name(), .type = field->type()});
  return fields;
}

}  // namespace tilesaw
