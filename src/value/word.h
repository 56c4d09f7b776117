#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

namespace tilesaw {

// Inside the engine every value is a Word or Bytes. Either compares as the value does, and equal values are identical,
// so that sorting, hashing and storing need to know nothing of types.
using Word = int64_t;
using Bytes = std::string_view;

using Int128 = __int128_t;
using UInt128 = __uint128_t;

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;
inline constexpr Word kInfinityWord = 0x7FF0'0000'0000'0000;
inline constexpr Word kNanWord = 0x7FF8'0000'0000'0000;

// -0 becomes +0, and all NaNs become one.
inline Word double_to_word(double value) {
  const auto bits = std::bit_cast<Word>(value);
  const Word magnitude = bits & std::numeric_limits<Word>::max();
  return magnitude > kInfinityWord ? kNanWord : bits < 0 ? -magnitude : magnitude;
}

inline double word_to_double(Word word) {
  const auto bits = static_cast<uint64_t>(word);
  return std::bit_cast<double>(word < 0 ? -bits | kSignBit : bits);
}

inline Word unsigned_to_word(uint64_t value) { return static_cast<Word>(value ^ kSignBit); }
inline uint64_t word_to_unsigned(Word word) { return static_cast<uint64_t>(word) ^ kSignBit; }

}  // namespace tilesaw
