#pragma once

#include <bit>

#include "base/byte_buffer.h"
#include "value/word.h"

namespace tilesaw {

// How a type's values are held.
enum class Form : uint8_t {
  kWord,
  kText,     // Bytes: a string or binary value as it is.
  kEncoded,  // Bytes: a list, struct, map or wide decimal in the encoding below.
};

// An encoding whose byte order is the values' order. docs/formats.md describes it.
namespace encoding {

static_assert(std::endian::native == std::endian::little);

inline constexpr char kEnd = 0;  // After the last item of a list or map.
inline constexpr char kNull = 1;
inline constexpr char kValue = 2;
inline constexpr char kEscapedZero = '\xFF';

inline void write_word(char* to, Word word) { store_unaligned(to, std::byteswap(word_to_unsigned(word))); }
inline Word read_word(const char* from) { return unsigned_to_word(std::byteswap(load_unaligned<uint64_t>(from))); }

inline void write_wide(char* to, Int128 value) {
  write_word(to, static_cast<Word>(value >> 64));
  write_word(to + sizeof(Word), unsigned_to_word(static_cast<uint64_t>(value)));
}
inline Int128 read_wide(const char* from) {
  return Int128{read_word(from)} << 64 | word_to_unsigned(read_word(from + sizeof(Word)));
}

// An item is an element of a list or a field of a struct.
inline void append_item(ByteBuffer& out, Word word, Form /*form*/ = Form::kWord) {
  char* const item = out.extend(1 + sizeof word);
  *item = kValue;
  write_word(item + 1, word);
}

inline void append_item(ByteBuffer& out, Bytes bytes, Form form) {
  if (form == Form::kEncoded) {
    out.append(kValue);
    return out.append(bytes);
  }
  char* next = out.extend(2 * bytes.size() + 3);
  *next++ = kValue;
  for (const char byte : bytes) {
    *next++ = byte;
    if (byte == 0) *next++ = kEscapedZero;
  }
  *next++ = 0;
  *next++ = 0;
  out.trim(next);
}

// A map is a list of structs of two fields. This starts one; an item for the value must follow.
template <class Key>
void append_key(ByteBuffer& out, const Key& key, Form form) {
  out.append(kValue);
  append_item(out, key, form);
}

// Copies the text of an item, whose first byte has been read, and moves both pointers past it.
inline void read_text(const char*& from, char*& to) {
  for (;; from += 2) {
    while (*from != 0) *to++ = *from++;
    if (from[1] == 0) break;
    *to++ = 0;
  }
  from += 2;
}

}  // namespace encoding
}  // namespace tilesaw
