#pragma once

#include <array>
#include <optional>

#include "aggregate/operation.h"
#include "aggregate/term.h"

namespace tilesaw {

class Exact;

// The double nearest to total / count / 10^scale. The term is not cut down.
double round_decimal(const Term& total, int64_t count, int scale);
double round_decimal(const Exact& total, int64_t count, int scale);

[[noreturn]] void refuse_overflow();

inline Word to_int64(const Term& total) {
  const UInt128 greatest = UInt128{std::numeric_limits<Word>::max()} + total.negative;
  const int exponent = std::min(total.exponent, 64);
  if (total.magnitude > greatest >> exponent) refuse_overflow();
  const auto magnitude = static_cast<uint64_t>(total.magnitude << exponent);
  return static_cast<Word>(total.negative ? -magnitude : magnitude);
}

template <class Total>
Word finish_decimal(const Operation& operation, const Total& total, int64_t count) {
  return double_to_word(round_decimal(total, operation.function == Function::kSum ? 1 : count, operation.input.scale));
}

// The result of `sum` or `average`, from the exact total of `count` values, at least one.
// Throws DataError for an integer sum past 64 bits.
inline Word finish_total(const Operation& operation, const Term& total, int64_t count) {
  const bool is_sum = operation.function == Function::kSum;
  if (is_sum && operation.input.is_whole()) return to_int64(total);
  if (operation.input.scale) return finish_decimal(operation, total, count);
  return double_to_word(is_sum ? round_quotient(total, 1) : round_quotient(total, count));
}

// The result of a variance, deviation, skew or kurtosis of `count` values, at least one. With m(k) for the central
// moments, `spread` is n² m(2); `shape` is n³ m(3) for a skew, and n⁴ (m(4) - 3 m(2)²) for a kurtosis.
std::optional<Word> finish_moment(const Operation& operation, int64_t count, const Term& spread, const Term& shape);

// The least count of values for which a function of power sums has a result.
int64_t fewest_values(Function function);

// Sums of the first to `Order`th powers of values, without rounding. `Number` is Exact, or a Wide that they fit.
template <class Number, size_t Order>
struct PowerSums {
  int64_t count = 0;
  std::array<Number, Order> sums;

  // Adds the value ±magnitude, or takes it out again.
  void update(const Number& magnitude, bool negative, bool remove) {
    count += remove ? -1 : 1;
    sums[0].add_signed(magnitude, negative != remove);
    if constexpr (Order >= 2) {
      Number power = magnitude;
      for (size_t i = 1; i < Order; ++i) {
        power = power * magnitude;
        sums[i].add_signed(power, (negative && i % 2 == 0) != remove);
      }
    }
  }

  // The values were counted in units of 2^exponent.
  std::optional<Word> finish(const Operation& operation, int exponent) const {
    if (count < (Order == 1 ? 1 : fewest_values(operation.function))) return std::nullopt;
    const auto scaled = [&](const Number& number, int power) {
      Term term = number.term();
      term.exponent += power * exponent;
      return term;
    };
    if constexpr (Order == 1) {
      // Dividing by a large power of ten needs every digit.
      if (operation.input.scale) return finish_decimal(operation, sums[0], count);
      return finish_total(operation, scaled(sums[0], 1), count);
    } else {
      // Cancellation does no harm here, since nothing is rounded until after it.
      const Number n(count);
      const Number square = sums[0] * sums[0];
      const Number spread = sums[1] * n - square;
      Term shape;
      if constexpr (Order == 4) {
        const Number three(3);
        const Number third = sums[2] * n * n - (spread * three + square) * sums[0];
        if (operation.function == Function::kSkew) {
          shape = scaled(third, 3);
        } else {
          const Number fourth =
              sums[3] * n * n * n - third * sums[0] * Number(4) - (spread * Number(6) + square) * square;
          shape = scaled(fourth - spread * spread * three, 4);
        }
      }
      return finish_moment(operation, count, scaled(spread, 2), shape);
    }
  }
};

}  // namespace tilesaw
