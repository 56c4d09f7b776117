#include "aggregate/exact.h"

namespace tilesaw {
namespace {

using boost::multiprecision::cpp_int;

// Sums of fourth powers of doubles stay well within this many bits, either side of the point.
constexpr int kMostBits = 5000;

int bit_length(const cpp_int& magnitude) { return magnitude.is_zero() ? 0 : static_cast<int>(msb(magnitude)) + 1; }

}  // namespace

Exact::Exact(UInt128 value, int exponent) : mantissa_(value), exponent_(exponent) {}

Exact& Exact::add_signed(const Exact& other, bool subtract) {
  if (other.mantissa_.is_zero()) return *this;
  if (mantissa_.is_zero()) exponent_ = other.exponent_;
  if (other.exponent_ < exponent_) {
    mantissa_ <<= exponent_ - other.exponent_;
    exponent_ = other.exponent_;
  }
  const cpp_int aligned = other.mantissa_ << (other.exponent_ - exponent_);
  subtract ? mantissa_ -= aligned : mantissa_ += aligned;
  return *this;
}

Exact operator*(const Exact& a, const Exact& b) {
  Exact product;
  product.mantissa_ = a.mantissa_ * b.mantissa_;
  product.exponent_ = a.exponent_ + b.exponent_;
  return product;
}

Term Exact::term() const {
  const cpp_int magnitude = abs(mantissa_);
  const int dropped = std::max(0, bit_length(magnitude) - 127);
  const bool inexact = dropped > 0 && std::cmp_less(lsb(magnitude), dropped);
  return {.magnitude = static_cast<UInt128>(cpp_int(magnitude >> dropped)) | inexact,
          .exponent = exponent_ + dropped,
          .negative = mantissa_.sign() < 0};
}

Term Exact::divided_by(const Exact& divisor) const {
  const int extra = 128 + bit_length(divisor.mantissa_);
  Exact quotient;
  cpp_int remainder;
  divide_qr(cpp_int(mantissa_ << extra), divisor.mantissa_, quotient.mantissa_, remainder);
  quotient.exponent_ = exponent_ - extra - divisor.exponent_;
  Term term = quotient.term();
  term.magnitude |= !remainder.is_zero();
  return term;
}

void Exact::save(TileWriter& out) const {
  const cpp_int magnitude = abs(mantissa_);
  const int zeros = magnitude.is_zero() ? 0 : static_cast<int>(lsb(magnitude));
  std::string digits;
  if (!magnitude.is_zero()) export_bits(cpp_int(magnitude >> zeros), std::back_inserter(digits), 8, false);
  out.write<int8_t>(static_cast<int8_t>(mantissa_.sign()));
  out.write<int16_t>(static_cast<int16_t>(magnitude.is_zero() ? 0 : exponent_ + zeros));
  out.write_value(digits);
}

Exact Exact::load(TileReader& in) {
  Exact number;
  const auto sign = in.read<int8_t>();
  number.exponent_ = in.read<int16_t>();
  const auto digits = in.read_value<Bytes>();
  TileReader::require(sign >= -1 && sign <= 1 && (sign == 0) == digits.empty());
  TileReader::require(std::abs(number.exponent_) <= kMostBits && digits.size() <= 2 * kMostBits / 8);
  const auto* const first = reinterpret_cast<const uint8_t*>(digits.data());
  if (sign != 0) import_bits(number.mantissa_, first, first + digits.size(), 8, false);
  number.mantissa_ *= sign;
  return number;
}

}  // namespace tilesaw
