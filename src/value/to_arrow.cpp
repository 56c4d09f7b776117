#include "value/to_arrow.h"

#include <limits>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include "base/error.h"
#include "base/vectorize.h"
#include "value/buffers.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

using Buffer = std::shared_ptr<arrow::Buffer>;
using ArrayData = std::shared_ptr<arrow::ArrayData>;

Buffer pack_bits(std::span<const Flag> flags) {
  Vector<uint8_t> bits((flags.size() + 7) / 8, 0);
  const size_t whole = flags.size() / 8;
  const auto* const bytes = reinterpret_cast<const char*>(flags.data());
  // The product gathers the lowest bit of each byte in the top byte.
  for (size_t i = 0; i < whole; ++i) bits[i] = load_unaligned<uint64_t>(bytes + 8 * i) * 0x0102'0408'1020'4080 >> 56;
  for (size_t i = 8 * whole; i < flags.size(); ++i) bits[whole] |= flags[i] << (i % 8);
  return adopt(std::move(bits));
}

template <class T, class Convert = std::identity>
Vector<T> narrow(const Vector<Word>& words, Convert convert = {}) {
  Vector<T> values(words.size());
  std::ranges::transform(words, values.begin(), [&](Word word) { return static_cast<T>(convert(word)); });
  return values;
}

TILESAW_VECTORIZED void restore_doubles(std::span<Word> words) {
  for (Word& word : words) word = std::bit_cast<Word>(word_to_double(word));
}

Buffer word_buffer(Vector<Word> words, const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return pack_bits(narrow<Flag>(words));
    case arrow::Type::FLOAT:
      return adopt(narrow<float>(words, word_to_double));
    case arrow::Type::DECIMAL128:
      return adopt(narrow<Int128>(words));
    case arrow::Type::DOUBLE:
      restore_doubles(words);
      break;
    case arrow::Type::UINT64:
      for (Word& word : words) word = static_cast<Word>(word_to_unsigned(word));
      break;
    default:
      if (type.byte_width() == 1) return adopt(narrow<uint8_t>(words));
      if (type.byte_width() == 2) return adopt(narrow<uint16_t>(words));
      if (type.byte_width() == 4) return adopt(narrow<uint32_t>(words));
  }
  return adopt(std::move(words));
}

ArrayData make_data(const Type& type, size_t length, std::span<const Flag> valid, arrow::BufferVector buffers,
                    std::vector<ArrayData> children = {}) {
  const auto rows = static_cast<int64_t>(length);
  if (type->id() == arrow::Type::NA) return arrow::ArrayData::Make(type, rows, {nullptr}, rows);
  buffers.insert(buffers.begin(), valid.empty() ? nullptr : pack_bits(valid));
  auto data = arrow::ArrayData::Make(type, rows, std::move(buffers), std::move(children));
  if (data->GetNullCount() == 0) data->buffers[0] = nullptr;
  return data;
}

// Collects values of one type, from their encoding, into an array.
class Decoder {
 public:
  explicit Decoder(const Type& type) : type_(ValueType::of(type)), is_struct_(type->id() == arrow::Type::STRUCT) {
    type_.arrow = type;  // A map's entries are not a plain struct: their keys cannot be null.
    for (const auto& field : type->fields()) children_.emplace_back(field->type());
  }

  size_t size() const { return valid_.size(); }

  void add_null() {
    valid_.push_back(0);
    if (type_.form() == Form::kWord) {
      words_.push_back(0);
    } else if (type_.kind == Kind::kWideDecimal) {
      store_unaligned(bytes_.extend(sizeof(Int128)), Int128{0});
    } else if (is_struct_) {
      for (Decoder& field : children_) field.add_null();
    } else {
      offsets_.push_back(offsets_.back());
    }
  }

  void add_text(Bytes text) {
    valid_.push_back(1);
    bytes_.append(text);
    end_at(bytes_.size());
  }

  // These two return where the value ends.
  const char* read_item(const char* from) {
    if (*from == encoding::kNull) {
      add_null();
      return from + 1;
    }
    if (type_.form() != Form::kWord) return read_value(from + 1);
    valid_.push_back(1);
    words_.push_back(encoding::read_word(from + 1));
    return from + 1 + sizeof(Word);
  }

  const char* read_value(const char* from) {
    valid_.push_back(1);
    if (type_.kind == Kind::kText) {
      from = encoding::read_text(from, bytes_);
      end_at(bytes_.size());
    } else if (type_.kind == Kind::kWideDecimal) {
      store_unaligned(bytes_.extend(sizeof(Int128)), encoding::read_wide(from));
      from += sizeof(Int128);
    } else if (is_struct_) {
      for (Decoder& field : children_) from = field.read_item(from);
    } else {
      from = children_[0].read_items(from);
      end_at(children_[0].size());
    }
    return from;
  }

  const char* read_items(const char* from) {
    while (*from != encoding::kEnd) from = read_item(from);
    return from + 1;
  }

  ArrayData finish() {
    arrow::BufferVector buffers;
    if (type_.form() == Form::kWord) {
      buffers = {word_buffer(std::move(words_), *type_.arrow)};
    } else if (type_.kind == Kind::kText) {
      buffers = {adopt(std::move(offsets_)), adopt(std::move(bytes_))};
    } else if (type_.kind == Kind::kWideDecimal) {
      buffers = {adopt(std::move(bytes_))};
    } else if (!is_struct_) {
      buffers = {adopt(std::move(offsets_))};
    }
    std::vector<ArrayData> children;
    for (Decoder& child : children_) children.push_back(child.finish());
    return make_data(type_.arrow, size(), valid_, std::move(buffers), std::move(children));
  }

 private:
  void end_at(size_t offset) {
    if (offset > std::numeric_limits<int32_t>::max()) {
      throw DataError("one batch of rows holds over 2 GB of values of type {}", type_name(type_.arrow));
    }
    offsets_.push_back(static_cast<int32_t>(offset));
  }

  ValueType type_;
  bool is_struct_;
  std::vector<Decoder> children_;
  Vector<Flag> valid_;
  Vector<Word> words_;
  Vector<int32_t> offsets_ = {0};
  ByteBuffer bytes_;
};

}  // namespace

Array to_arrow(Column column, const Type& type) {
  const size_t rows = column.size();
  if (column.form == Form::kWord) {
    return arrow::MakeArray(make_data(type, rows, column.valid, {word_buffer(std::move(column.words), *type)}));
  }
  Decoder decoder(type);
  for (size_t row = 0; row < rows; ++row) {
    if (!column.is_valid(row)) {
      decoder.add_null();
    } else if (column.form == Form::kText) {
      decoder.add_text(column.bytes[row]);
    } else {
      decoder.read_value(column.bytes[row].data());
    }
  }
  return arrow::MakeArray(decoder.finish());
}

Elements list_elements(const Column& lists, const Type& element_type) {
  Decoder decoder(element_type);
  Vector<Row> starts = {0};
  for (size_t row = 0; row < lists.size(); ++row) {
    if (lists.is_valid(row)) decoder.read_items(lists.bytes[row].data());
    if (decoder.size() > std::numeric_limits<Row>::max()) throw DataError("one key has over 4 billion list elements");
    starts.push_back(static_cast<Row>(decoder.size()));
  }
  return {.values = from_arrow(arrow::MakeArray(decoder.finish())), .starts = std::move(starts)};
}

}  // namespace tilesaw
