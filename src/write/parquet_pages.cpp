#include "write/parquet_pages.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "base/vectorize.h"
#include "value/buffers.h"

namespace tilesaw {
namespace {

// Whether Parquet stores the values as Arrow does.
bool is_plain_leaf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::INT32:
    case arrow::Type::INT64:
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
    case arrow::Type::DATE32:
    case arrow::Type::STRING:
      return true;
    case arrow::Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::SECOND;
    default:
      return false;
  }
}

void append_varint(uint64_t value, ByteBuffer& out) {
  for (; value >= 0x80; value >>= 7) out.append(static_cast<char>(value | 0x80));
  out.append(static_cast<char>(value));
}

// Levels are a length, then runs. `append_run` appends the only one.
template <class AppendRun>
void append_levels(ByteBuffer& out, AppendRun append_run) {
  const size_t start = out.size();
  out.extend(sizeof(uint32_t));
  append_run();
  store_unaligned(out.data() + start, static_cast<uint32_t>(out.size() - start - sizeof(uint32_t)));
}

// Bit-packed levels of `Width` bits, from a byte for each, padded to a multiple of eight.
template <int Width>
void append_packed_levels(const Vector<uint8_t>& levels, size_t count, ByteBuffer& out) {
  const size_t groups = (count + 7) / 8;
  append_levels(out, [&] {
    append_varint(groups << 1 | 1, out);
    char* const packed = out.extend(groups * Width);
    for (size_t group = 0; group < groups; ++group) {
      auto bits = load_unaligned<uint64_t>(reinterpret_cast<const char*>(levels.data()) + 8 * group);
      bits = (bits | bits >> (8 - Width)) & 0x00FF'00FF'00FF'00FF;
      bits = (bits | bits >> (16 - 2 * Width)) & 0x0000'FFFF'0000'FFFF;
      bits |= bits >> (32 - 4 * Width);
      std::memcpy(packed + group * Width, &bits, Width);
    }
  });
}

template <class T>
TILESAW_VECTORIZED void append_fixed_values(const arrow::Array& array, ByteBuffer& out) {
  const T* const values = array.data()->GetValues<T>(1);
  const int64_t rows = array.length();

  char* next = out.extend((rows - array.null_count() + 1) * sizeof(T));
  const auto append = [&](int64_t row, bool is_valid) {
    store_unaligned(next, values[row]);
    next += sizeof(T) * is_valid;
  };
  int64_t row = 0;
  for (; array.offset() % 8 == 0 && row + 8 <= rows; row += 8) {
    const uint8_t flags = array.null_bitmap_data()[(array.offset() + row) / 8];
    for (int bit = 0; bit < 8; ++bit) append(row + bit, flags >> bit & 1);
  }
  for (; row < rows; ++row) append(row, array.IsValid(row));
  out.trim(next);
}

void append_strings(const arrow::StringArray& strings, ByteBuffer& out) {
  char* next = out.extend(strings.length() * sizeof(uint32_t) + strings.total_values_length());
  for (int64_t row = 0; row < strings.length(); ++row) {
    if (strings.IsNull(row)) continue;
    const std::string_view text = strings.GetView(row);
    store_unaligned(next, static_cast<uint32_t>(text.size()));
    next = copy_bytes(text, next + sizeof(uint32_t));
  }
  out.trim(next);
}

PlainPage finish_page(ByteBuffer bytes, size_t levels, const arrow::Array& leaf) {
  PlainPage page{.levels = static_cast<int32_t>(levels)};
  const int width = leaf.type()->byte_width();
  if (leaf.type_id() == arrow::Type::STRING) {
    append_strings(static_cast<const arrow::StringArray&>(leaf), bytes);
  } else if (leaf.null_count() > 0) {
    width == 4 ? append_fixed_values<uint32_t>(leaf, bytes) : append_fixed_values<uint64_t>(leaf, bytes);
  } else if (leaf.length() > 0) {
    page.body.push_back(arrow::SliceBuffer(leaf.data()->buffers[1], leaf.offset() * width, leaf.length() * width));
  }
  page.body.insert(page.body.begin(), adopt(std::move(bytes)));
  return page;
}

PlainPage encode_flat(const arrow::Array& array) {
  const int64_t rows = array.length();
  ByteBuffer page;
  append_levels(page, [&] {
    if (array.null_count() == 0) {
      append_varint(rows << 1, page);
      return page.append('\1');
    }
    // Levels of one bit are Arrow's bitmap as it stands.
    const int64_t bytes = arrow::bit_util::BytesForBits(rows);
    append_varint(bytes << 1 | 1, page);
    auto* const bits = reinterpret_cast<uint8_t*>(page.extend(bytes));
    bits[bytes - 1] = 0;
    arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset(), rows, bits, 0);
  });
  return finish_page(std::move(page), rows, array);
}

// A leaf of a list or map. Its definition level is 0 for a null list, 1 for an empty one, and 2 for an element; 3 if
// that element could be null and is not.
PlainPage encode_repeated(const arrow::ListArray& lists, const arrow::Array& all_values, bool nullable) {
  const int64_t first = lists.value_offset(0);
  const Array leaf = all_values.Slice(first, lists.value_offset(lists.length()) - first);
  const size_t most_levels = lists.length() + leaf->length() + 8;
  Vector<uint8_t> repetition(most_levels, 1);
  Vector<uint8_t> definition(most_levels, nullable ? 3 : 2);
  const bool has_null_values = leaf->null_count() > 0;
  size_t level = 0;
  for (int64_t row = 0; row < lists.length(); ++row) {
    const int32_t length = lists.value_length(row);
    repetition[level] = 0;
    if (length == 0) definition[level] = lists.IsValid(row);
    for (int32_t i = 0; has_null_values && i < length; ++i) {
      definition[level + i] -= leaf->IsNull(lists.value_offset(row) - first + i);
    }
    level += std::max(length, 1);
  }
  ByteBuffer page;
  append_packed_levels<1>(repetition, level, page);
  append_packed_levels<2>(definition, level, page);
  return finish_page(std::move(page), level, *leaf);
}

}  // namespace

int64_t PlainPage::size() const {
  int64_t size = 0;
  for (const auto& piece : body) size += piece->size();
  return size;
}

// Parquet's PageHeader in Thrift's compact protocol, where a field starts with the step from the last field's number
// in four bits and its type in four more.
std::shared_ptr<arrow::Buffer> PlainPage::header(int64_t stored_size) const {
  constexpr char kNextInteger = 0x15;
  constexpr char kSecondNextStruct = 0x2C;
  constexpr int64_t kDataPage = 0;
  constexpr int64_t kPlain = 0;
  constexpr int64_t kRunLength = 3;
  ByteBuffer out;
  const auto append_integers = [&](std::initializer_list<int64_t> integers) {
    for (const int64_t integer : integers) {
      out.append(kNextInteger);
      append_varint(2 * integer, out);  // Zigzag.
    }
  };
  append_integers({kDataPage, size(), stored_size});
  out.append(kSecondNextStruct);
  append_integers({levels, kPlain, kRunLength, kRunLength});
  out.append(std::string_view("\0\0", 2));  // Ends both structs.
  return adopt(std::move(out));
}

bool has_plain_pages(const arrow::DataType& type) {
  const auto is_plain_element = [](const arrow::Field& field) {
    return field.nullable() && is_plain_leaf(*field.type());
  };
  if (type.id() == arrow::Type::LIST) return is_plain_element(*type.field(0));
  if (type.id() != arrow::Type::MAP) return is_plain_leaf(type);
  const auto& map = static_cast<const arrow::MapType&>(type);
  return is_plain_leaf(*map.key_type()) && is_plain_element(*map.item_field());
}

std::vector<PlainPage> encode_plain_pages(const arrow::Array& array) {
  if (array.type_id() == arrow::Type::LIST) {
    const auto& lists = static_cast<const arrow::ListArray&>(array);
    return {encode_repeated(lists, *lists.values(), true)};
  }
  if (array.type_id() != arrow::Type::MAP) return {encode_flat(array)};
  const auto& maps = static_cast<const arrow::MapArray&>(array);
  return {encode_repeated(maps, *maps.keys(), false), encode_repeated(maps, *maps.items(), true)};
}

}  // namespace tilesaw
