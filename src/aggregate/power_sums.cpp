#include "aggregate/power_sums.h"

#include <cmath>

#include "aggregate/exact.h"

namespace tilesaw {
namespace {

UInt128 power_of_ten(int exponent) {
  UInt128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// A term as fraction × 2^exponent, with an even exponent. Moments can lie far outside a double's range.
struct Scaled {
  explicit Scaled(Term term) {
    const int width = bit_width(term.magnitude);
    exponent = (term.exponent + width) & ~1;
    term.exponent -= exponent;
    fraction = round_quotient(term, 1);
  }

  double fraction;
  int exponent;
};

}  // namespace

double round_decimal(const Term& total, int64_t count, int scale) {
  const UInt128 unit = power_of_ten(scale);
  if (bit_width(unit) + bit_width(count) < 64) return round_quotient(total, static_cast<uint64_t>(unit) * count);
  return round_decimal(Exact().add_signed(Exact(total.magnitude, total.exponent), total.negative), count, scale);
}

double round_decimal(const Exact& total, int64_t count, int scale) {
  return round_quotient(total.divided_by(Exact(power_of_ten(scale)) * Exact(count)), 1);
}

void refuse_overflow() { throw DataError("the sum is past the range of a 64-bit integer; cast the input to double"); }

int64_t fewest_values(Function function) {
  if (function == Function::kVarSamp || function == Function::kStddevSamp) return 2;
  return function == Function::kSkew ? 3 : function == Function::kKurtosis ? 4 : 1;
}

std::optional<Word> finish_moment(const Operation& operation, int64_t count, const Term& spread, const Term& shape) {
  const Function function = operation.function;
  const Scaled second(spread);
  if (function == Function::kSkew || function == Function::kKurtosis) {
    if (spread.magnitude == 0) return std::nullopt;
    const Scaled higher(shape);
    const bool skew = function == Function::kSkew;
    const double divisor = second.fraction * (skew ? std::sqrt(second.fraction) : second.fraction);
    return double_to_word(
        std::ldexp(higher.fraction / divisor, higher.exponent - second.exponent / 2 * (skew ? 3 : 4)));
  }
  const auto n = static_cast<double>(count);
  const auto unit = operation.input.scale ? static_cast<double>(power_of_ten(operation.input.scale)) : 1.0;
  const double variance = second.fraction / (n * (fewest_values(function) == 2 ? n - 1 : n) * unit * unit);
  const bool deviation = function == Function::kStddevPop || function == Function::kStddevSamp;
  return double_to_word(deviation ? std::ldexp(std::sqrt(variance), second.exponent / 2)
                                  : std::ldexp(variance, second.exponent));
}

}  // namespace tilesaw
