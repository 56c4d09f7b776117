#pragma once

#include <bit>
#include <cmath>

#include "value/type.h"

namespace tilesaw {

inline int bit_width(UInt128 value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return high ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(value));
}

// The number ±magnitude × 2^exponent. A magnitude cut down from a longer one has 127 bits, the last of them set,
// which is all that rounding needs to know of the rest.
struct Term {
  UInt128 magnitude = 0;
  int exponent = 0;
  bool negative = false;

  static Term of(Int128 value, int exponent = 0) {
    const auto sign = static_cast<UInt128>(value >> 127);
    return {.magnitude = (value ^ sign) - sign, .exponent = exponent, .negative = value < 0};
  }

  // From the word of a finite double.
  static Term of_float(Word word) {
    const uint64_t bits = std::abs(word);
    const int biased = static_cast<int>(bits >> 52);
    const uint64_t mantissa = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{biased != 0} << 52;
    return {.magnitude = mantissa, .exponent = std::max(biased, 1) - 1075, .negative = word < 0};
  }

  // From a finite number of any kind. A decimal's scale is left for the end.
  static Term of(Word word, Kind kind) {
    if (kind == Kind::kFloat) return of_float(word);
    return kind == Kind::kUnsigned64 ? Term{.magnitude = word_to_unsigned(word)} : of(word);
  }
  static Term of(Bytes wide_decimal, Kind /*kind*/) { return of(encoding::read_wide(wide_decimal.data())); }
};

// 1 or -1 for an infinity, else 0.
inline int infinity_sign(Word word, Kind kind) {
  return kind == Kind::kFloat ? (word == kInfinityWord) - (word == -kInfinityWord) : 0;
}
inline int infinity_sign(Bytes /*wide_decimal*/, Kind /*kind*/) { return 0; }

// The double nearest to digits × 2^exponent, where `digits` has 55 to 63 bits and is odd if it is inexact.
inline double round_digits(uint64_t digits, int exponent) {
  const auto rounded = static_cast<double>(static_cast<int64_t>(digits));
  if (exponent >= -1022 && exponent <= 1023) [[likely]] {
    return rounded * std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
  const int dropped = -1074 - exponent;  // Those below the last digit of a subnormal.
  if (std::bit_width(digits) - dropped >= 53) return std::ldexp(rounded, exponent);
  if (dropped > 63) return 0;
  const uint64_t half = uint64_t{1} << (dropped - 1);
  const uint64_t kept = (digits + half - 1 + (digits >> dropped & 1)) >> dropped;  // Ties to even.
  return std::bit_cast<double>(kept);
}

// The double nearest to term / divisor, where 0 < divisor < 2^63.
inline double round_quotient(const Term& term, uint64_t divisor) {
  if (term.magnitude == 0) return 0;
  // The dividend is the leading bits of the magnitude, as many as make the quotient 62 or 63 bits long.
  const int leading_zeros = 128 - bit_width(term.magnitude);
  const int spare = 66 - std::bit_width(divisor);
  const UInt128 aligned = term.magnitude << leading_zeros;
  const UInt128 dividend = aligned >> spare;
  const auto quotient = static_cast<uint64_t>(divisor == 1 ? dividend : dividend / divisor);
  const bool inexact = (UInt128{quotient} * divisor << spare) != aligned;
  const double magnitude = round_digits(quotient | inexact, term.exponent - leading_zeros + spare);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | uint64_t{term.negative} << 63);
}

// Totals of fewer bits than this are the exact sum of two doubles.
inline constexpr int kTwoDoubleBits = 106;

// round_quotient for such a total, in floating point, which has no branches and vectorizes. `divisor` is a whole
// number below 2^53. Gives NaN where the quotient is too near a tie to tell.
inline double try_round_quotient(double high, double low, double divisor) {
  const double sum = high + low;
  const double quotient = sum / divisor;
  // The remainder of the division and the error of the sum are both exact.
  const double correction = (std::fma(-quotient, divisor, sum) + (low - (sum - high))) / divisor;
  const double rounded = quotient + correction * (1 + 0x1p-48);
  return rounded == quotient + correction * (1 - 0x1p-48) ? rounded : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace tilesaw
