#pragma once

#include <array>

#include "aggregate/term.h"

namespace tilesaw {

// An integer of a fixed number of 64-bit limbs in two's complement: a fast stand-in for Exact where the values are
// known to fit. Arithmetic wraps, so only final results must fit.
template <size_t Limbs>
class Wide {
 public:
  Wide() = default;
  explicit Wide(UInt128 value) : limbs_{static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)} {}

  Wide& operator+=(const Wide& other) { return add(other, 0); }
  Wide& operator-=(const Wide& other) { return add(other, ~uint64_t{0}); }
  Wide& add_signed(const Wide& other, bool subtract) { return add(other, -uint64_t{subtract}); }
  friend Wide operator+(Wide a, const Wide& b) { return a += b; }
  friend Wide operator-(Wide a, const Wide& b) { return a -= b; }

  // Fastest with the shorter number on the right.
  friend Wide operator*(const Wide& a, const Wide& b) {
    Wide product;
#pragma GCC unroll 8
    for (size_t j = 0; j < Limbs; ++j) {
      if (j >= 1 && b.limbs_[j] == 0) continue;
      uint64_t carry = 0;
#pragma GCC unroll 8
      for (size_t i = 0; i + j < Limbs; ++i) {
        const UInt128 sum = UInt128{a.limbs_[i]} * b.limbs_[j] + product.limbs_[i + j] + carry;
        product.limbs_[i + j] = static_cast<uint64_t>(sum);
        carry = static_cast<uint64_t>(sum >> 64);
      }
    }
    return product;
  }

  Term term() const {
    const bool negative = limbs_.back() >> 63;
    const auto limbs = Wide().add_signed(*this, negative).limbs_;
    size_t top = Limbs - 1;
    while (top > 1 && limbs[top] == 0) --top;
    Term term{.magnitude = UInt128{limbs[top]} << 64 | limbs[top - 1], .negative = negative};
    if (top == 1) return term;
    // Two limbs hold at least 65 bits: enough to round to a double, though not to divide first.
    term.exponent = 64 * static_cast<int>(top - 1);
    for (size_t i = 0; i + 1 < top; ++i) term.magnitude |= limbs[i] != 0;
    return term;
  }

 private:
  Wide& add(const Wide& other, uint64_t flip) {
    uint64_t carry = flip & 1;
#pragma GCC unroll 8
    for (size_t i = 0; i < Limbs; ++i) {
      const UInt128 sum = UInt128{limbs_[i]} + (other.limbs_[i] ^ flip) + carry;
      limbs_[i] = static_cast<uint64_t>(sum);
      carry = static_cast<uint64_t>(sum >> 64);
    }
    return *this;
  }

  std::array<uint64_t, Limbs> limbs_{};
};

}  // namespace tilesaw
