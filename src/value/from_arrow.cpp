#include "value/from_arrow.h"

#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/bit_util.h>

#include "base/status.h"
#include "base/vectorize.h"

namespace tilesaw {
namespace {

Column read_column(const Array& array);

Vector<Flag> read_validity(const arrow::Array& array) {
  Vector<Flag> valid(array.null_count() ? array.length() : 0);
  const uint8_t* const bits = array.null_bitmap_data();
  const int64_t offset = array.offset();
  for (int64_t row = 0; row < std::ssize(valid); ++row) valid[row] = arrow::bit_util::GetBit(bits, offset + row);
  return valid;
}

template <class T>
TILESAW_VECTORIZED Vector<Word> read_words(const arrow::Array& array) {
  Vector<Word> words(array.length());
  const T* const values = array.data()->GetValues<T>(1);
  for (size_t row = 0; row < words.size(); ++row) {
    if constexpr (std::is_floating_point_v<T>) {
      words[row] = double_to_word(values[row]);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      words[row] = unsigned_to_word(values[row]);
    } else {
      words[row] = Word{values[row]};
    }
  }
  return words;
}

Int128 decimal_at(const arrow::Array& array, int64_t row) {
  return load_unaligned<Int128>(static_cast<const arrow::Decimal128Array&>(array).GetView(row).data());
}

Vector<Word> read_any_words(const arrow::Array& array) {
  const auto read_each = [&](auto read) {
    Vector<Word> words(array.length());
    for (int64_t row = 0; row < array.length(); ++row) words[row] = static_cast<Word>(read(row));
    return words;
  };
  switch (array.type_id()) {
    case arrow::Type::BOOL:
      return read_each([&](int64_t row) { return static_cast<const arrow::BooleanArray&>(array).Value(row); });
    case arrow::Type::DECIMAL128:
      return read_each([&](int64_t row) { return decimal_at(array, row); });
    case arrow::Type::INT8:
      return read_words<int8_t>(array);
    case arrow::Type::INT16:
      return read_words<int16_t>(array);
    case arrow::Type::UINT8:
      return read_words<uint8_t>(array);
    case arrow::Type::UINT16:
      return read_words<uint16_t>(array);
    case arrow::Type::UINT32:
      return read_words<uint32_t>(array);
    case arrow::Type::UINT64:
      return read_words<uint64_t>(array);
    case arrow::Type::FLOAT:
      return read_words<float>(array);
    case arrow::Type::DOUBLE:
      return read_words<double>(array);
    default:
      return array.type()->byte_width() == 4 ? read_words<int32_t>(array) : read_words<int64_t>(array);
  }
}

template <class TextArray>
Column read_text(const Array& array) {
  Column column{.form = Form::kText, .bytes = Vector<Bytes>(array->length()), .valid = read_validity(*array)};
  const auto& text = static_cast<const TextArray&>(*array);
  for (int64_t row = 0; row < text.length(); ++row) {
    if (column.is_valid(row)) column.bytes[row] = text.GetView(row);
  }
  column.owner = array;
  return column;
}

// Calls `append(row, buffer)` for each row that is not null.
template <class Append>
Column encode_rows(const arrow::Array& array, Append append) {
  ColumnBuilder builder(Form::kEncoded, array.length());
  for (int64_t row = 0; row < array.length(); ++row) {
    if (array.IsNull(row)) {
      builder.add_null();
    } else {
      append(row, builder.buffer());
      builder.end_value();
    }
  }
  return builder.finish();
}

Column encode_lists(const arrow::ListArray& lists) {
  const int64_t first = lists.value_offset(0);
  const Column items = read_column(lists.values()->Slice(first, lists.value_offset(lists.length()) - first));
  return encode_rows(lists, [&](int64_t row, ByteBuffer& out) {
    for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) items.append_item(i - first, out);
    out.append(encoding::kEnd);
  });
}

Column encode_structs(const arrow::StructArray& structs) {
  std::vector<Column> fields;
  for (const Array& field : structs.fields()) fields.push_back(read_column(field));
  return encode_rows(structs, [&](int64_t row, ByteBuffer& out) {
    for (const Column& field : fields) field.append_item(row, out);
  });
}

Column read_column(const Array& array) {
  const ValueType type = ValueType::of(array->type());
  if (array->null_count() == array->length()) return Column::nulls(type.form(), array->length());
  switch (array->type_id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return read_text<arrow::BinaryArray>(array);
    case arrow::Type::LARGE_STRING:
      return read_text<arrow::LargeBinaryArray>(array);
    case arrow::Type::STRING_VIEW:
      return read_text<arrow::BinaryViewArray>(array);
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return encode_lists(static_cast<const arrow::ListArray&>(*array));
    case arrow::Type::STRUCT:
      return encode_structs(static_cast<const arrow::StructArray&>(*array));
    default:
      break;
  }
  if (!type.arrow->Equals(array->type())) return read_column(to_plain(array));
  if (type.kind == Kind::kWideDecimal) {
    return encode_rows(*array, [&](int64_t row, ByteBuffer& out) {
      encoding::write_wide(out.extend(sizeof(Int128)), decimal_at(*array, row));
    });
  }
  Column column{.words = read_any_words(*array), .valid = read_validity(*array)};
  for (size_t row = 0; row < column.valid.size(); ++row) column.words[row] &= -Word{column.valid[row]};
  return column;
}

Array spell_uuids(const Array& storage) {
  const auto& uuids = static_cast<const arrow::FixedSizeBinaryArray&>(*storage);
  arrow::StringBuilder builder;
  for (const std::optional<std::string_view> uuid : uuids) {
    std::string text = uuid ? absl::BytesToHexString(*uuid) : "";
    for (size_t dash = 8; uuid && dash <= 23; dash += 5) text.insert(dash, "-");
    check(uuid ? builder.Append(text) : builder.AppendNull());
  }
  return check(builder.Finish());
}

Array with_plain_children(const Array& array) {
  const auto id = array->type_id();
  if (id != arrow::Type::STRUCT && id != arrow::Type::LIST && id != arrow::Type::LARGE_LIST) return array;
  const auto data = array->data()->Copy();
  arrow::FieldVector fields = array->type()->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    data->child_data[i] = to_plain(arrow::MakeArray(data->child_data[i]))->data();
    fields[i] = fields[i]->WithType(data->child_data[i]->type);
  }
  data->type = id == arrow::Type::STRUCT ? arrow::struct_(fields)
               : id == arrow::Type::LIST ? arrow::list(fields[0])
                                         : arrow::large_list(fields[0]);
  return arrow::MakeArray(data);
}

TILESAW_VECTORIZED void nullify_nans(Column& column) {
  if (std::ranges::count(column.words, kNanWord) == 0) return;
  column.valid.resize(column.size(), 1);
  for (size_t row = 0; row < column.size(); ++row) {
    if (column.words[row] == kNanWord) column.words[row] = column.valid[row] = 0;
  }
}

}  // namespace

Array to_plain(const Array& array) {
  if (is_uuid(*array->type())) return spell_uuids(static_cast<const arrow::ExtensionArray&>(*array).storage());
  if (array->type_id() == arrow::Type::EXTENSION) {
    return to_plain(static_cast<arrow::ExtensionArray&>(*array).storage());
  }
  if (array->type_id() == arrow::Type::DICTIONARY) {
    // Arrow cannot decode a dictionary of views in one step.
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
    const Array values = to_plain(encoded.dictionary());
    const arrow::DictionaryArray plain(arrow::dictionary(encoded.indices()->type(), values->type()), encoded.indices(),
                                       values);
    return check(arrow::compute::Cast(plain, values->type()));
  }
  const Type type = plain_type(array->type());
  return type->Equals(array->type()) ? array : check(arrow::compute::Cast(*with_plain_children(array), type));
}

Column from_arrow(const Array& array) {
  Column column = read_column(array);
  if (arrow::is_floating(plain_type(array->type())->id())) nullify_nans(column);
  return column;
}

Column combine(std::vector<Column> parts, size_t rows) {
  if (parts.empty()) return Column::of(Vector<Word>(rows, 0));
  if (parts.size() == 1) return std::move(parts[0]);
  ColumnBuilder builder(Form::kEncoded, rows);
  for (size_t row = 0; row < rows; ++row) {
    if (std::ranges::all_of(parts, [&](const Column& part) { return part.is_valid(row); })) {
      for (const Column& part : parts) part.append_item(row, builder.buffer());
      builder.end_value();
    } else {
      builder.add_null();
    }
  }
  return builder.finish();
}

}  // namespace tilesaw
