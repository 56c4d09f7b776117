#pragma once

#include <string>
#include <type_traits>

#include "base/byte_buffer.h"
#include "base/error.h"
#include "value/word.h"

namespace tilesaw {

static_assert(std::endian::native == std::endian::little, "Tiles are little-endian.");

// Writes the parts of a tile, as docs/formats.md describes them.
class TileWriter {
 public:
  template <class Integer>
  void write(std::type_identity_t<Integer> number) {
    store_unaligned(bytes_.extend(sizeof number), number);
  }
  void write_size(size_t size) { write<uint32_t>(static_cast<uint32_t>(size)); }
  void write_value(Word word) { write<Word>(word); }
  void write_value(Bytes bytes) {
    write_size(bytes.size());
    bytes_.append(bytes);
  }

  ByteBuffer& buffer() { return bytes_; }
  std::string finish() const { return std::string(bytes_.view()); }

 private:
  ByteBuffer bytes_;
};

// Reads what TileWriter wrote. Throws DataError instead of reading past the end.
class TileReader {
 public:
  explicit TileReader(Bytes bytes) : rest_(bytes) {}

  static void require(bool condition) {
    if (!condition) refuse("corrupt");
  }
  size_t bytes_left() const { return rest_.size(); }
  bool at_end() const { return rest_.empty(); }

  template <class Integer>
  Integer read() {
    return load_unaligned<Integer>(take(sizeof(Integer)).data());
  }
  size_t read_size() { return read<uint32_t>(); }
  int64_t read_count() {
    const auto count = read<int64_t>();
    require(count >= 0);
    return count;
  }
  // A Word, Bytes that point into the tile, or a string.
  template <class Value>
  Value read_value() {
    if constexpr (std::is_same_v<Value, Word>) {
      return read<Word>();
    } else {
      return Value(take(read_size()));
    }
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse(const char* fault) {
    throw DataError("the tile is {}", fault);
  }

  Bytes take(size_t size) {
    if (size > rest_.size()) refuse("truncated");
    const Bytes taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  Bytes rest_;
};

}  // namespace tilesaw
