#pragma once

#include <boost/multiprecision/cpp_int.hpp>

#include "aggregate/term.h"
#include "aggregate/tile_bytes.h"

namespace tilesaw {

// An integer of any length times a power of two: sums and products of doubles, without rounding.
class Exact {
 public:
  Exact() = default;
  explicit Exact(UInt128 value, int exponent = 0);

  Exact& add_signed(const Exact& other, bool subtract);
  Exact& operator+=(const Exact& other) { return add_signed(other, false); }
  friend Exact operator+(Exact a, const Exact& b) { return a += b; }
  friend Exact operator-(Exact a, const Exact& b) { return a.add_signed(b, true); }
  friend Exact operator*(const Exact& a, const Exact& b);

  Term term() const;
  // The quotient by a whole number, exact enough to round.
  Term divided_by(const Exact& divisor) const;

  // Equal numbers give equal bytes.
  void save(TileWriter& out) const;
  static Exact load(TileReader& in);

 private:
  boost::multiprecision::cpp_int mantissa_;
  int exponent_ = 0;
};

}  // namespace tilesaw
