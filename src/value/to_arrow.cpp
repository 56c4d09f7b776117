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

// Neighbouring rows' bytes may lie far apart.
constexpr size_t kLookAhead = 16;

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

[[noreturn]] void refuse_size(const Type& type) {
  throw DataError("one batch of rows holds over 2 GB of values of type {}", type_name(type));
}

// Collects values of one type, from their encoding, into an array.
class Decoder {
 public:
  // The encodings of all the values take `encoded_bytes`, and about `share` of those are of this type.
  Decoder(const Type& type, size_t encoded_bytes, size_t share) : type_(type), layout_(layout_of(type)) {
    for (const auto& field : type->fields()) {
      children_.emplace_back(field->type(), encoded_bytes, share / type->num_fields());
    }
    if (layout_ == Layout::kText) text_room_ = encoded_bytes;
    if (layout_ == Layout::kWord) words_.reserve(share / (1 + sizeof(Word)));
  }

  size_t size() const { return size_; }

  void add_null() {
    nulls_.push_back(size_++);
    switch (layout_) {
      case Layout::kWord:
        return words_.push_back(0);
      case Layout::kWide:
        return store_unaligned(bytes_.extend(sizeof(Int128)), Int128{0});
      case Layout::kStruct:
        for (Decoder& field : children_) field.add_null();
        return;
      default:
        return offsets_.push_back(offsets_.back());
    }
  }

  void add_text(Bytes text) {
    ++size_;
    bytes_.append(text);
    end_at(bytes_.size());
  }

  // These return where the value or the items end.
  const char* read_value(const char* from) {
    ++size_;
    if (layout_ == Layout::kWide) {
      store_unaligned(bytes_.extend(sizeof(Int128)), encoding::read_wide(from));
      return from + sizeof(Int128);
    }
    if (layout_ == Layout::kStruct) return read_fields(from);
    from = children_[0].read_items(from);
    end_at(children_[0].size());
    return from;
  }

  const char* read_items(const char* from) {
    while (*from != encoding::kEnd) {
      const bool is_entry = layout_ == Layout::kStruct && *from == encoding::kValue;  // Spares maps a call for each.
      size_ += is_entry;
      from = is_entry ? read_fields(from + 1) : read_item(from);
    }
    return from + 1;
  }

  ArrayData finish() {
    arrow::BufferVector buffers;
    if (layout_ == Layout::kWord) buffers.push_back(word_buffer(std::move(words_), *type_));
    if (layout_ == Layout::kText || layout_ == Layout::kList) buffers.push_back(adopt(std::move(offsets_)));
    if (layout_ == Layout::kText || layout_ == Layout::kWide) buffers.push_back(adopt(std::move(bytes_)));
    std::vector<ArrayData> children;
    for (Decoder& child : children_) children.push_back(child.finish());
    Vector<Flag> valid(nulls_.empty() ? 0 : size_, 1);
    for (const size_t row : nulls_) valid[row] = 0;
    return make_data(type_, size_, valid, std::move(buffers), std::move(children));
  }

 private:
  enum class Layout : uint8_t { kWord, kText, kWide, kStruct, kList };

  static Layout layout_of(const Type& type) {
    const ValueType value = ValueType::of(type);
    if (value.form() != Form::kEncoded) return value.form() == Form::kWord ? Layout::kWord : Layout::kText;
    return value.kind == Kind::kWideDecimal    ? Layout::kWide
           : type->id() == arrow::Type::STRUCT ? Layout::kStruct
                                               : Layout::kList;
  }

  [[gnu::always_inline]] const char* read_fields(const char* from) {
    for (Decoder& field : children_) from = field.read_item(from);
    return from;
  }

  [[gnu::always_inline]] const char* read_item(const char* from) {
    if (*from++ == encoding::kNull) {
      add_null();
    } else if (layout_ == Layout::kWord) {
      ++size_;
      words_.push_back(encoding::read_word(std::exchange(from, from + sizeof(Word))));
    } else if (layout_ == Layout::kText) {
      ++size_;
      char* to = bytes_.extend(text_room_ - bytes_.size());
      encoding::read_text(from, to);
      bytes_.trim(to);
      end_at(bytes_.size());
    } else {
      return read_value(from);
    }
    return from;
  }

  void end_at(size_t offset) {
    if (offset > std::numeric_limits<int32_t>::max()) [[unlikely]]
      refuse_size(type_);
    offsets_.push_back(static_cast<int32_t>(offset));
  }

  Type type_;
  Layout layout_;
  std::vector<Decoder> children_;
  size_t size_ = 0;
  size_t text_room_ = 0;  // No text is longer than its encoding.
  Vector<size_t> nulls_;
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
  const size_t bytes = column.total_bytes();
  Decoder decoder(type, bytes, bytes);
  for (size_t row = 0; row < rows; ++row) {
    const Bytes ahead = column.bytes[std::min(row + kLookAhead, rows - 1)];
    for (const size_t offset : {size_t{0}, ahead.size() / 2, ahead.size()}) __builtin_prefetch(ahead.data() + offset);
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
  const size_t bytes = lists.total_bytes();
  Decoder decoder(element_type, bytes, bytes);
  Vector<Row> starts = {0};
  for (size_t row = 0; row < lists.size(); ++row) {
    if (lists.is_valid(row)) decoder.read_items(lists.bytes[row].data());
    if (decoder.size() > std::numeric_limits<Row>::max()) throw DataError("one key has over 4 billion list elements");
    starts.push_back(static_cast<Row>(decoder.size()));
  }
  return {.values = from_arrow(arrow::MakeArray(decoder.finish())), .starts = std::move(starts)};
}

}  // namespace tilesaw
