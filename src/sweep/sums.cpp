// Sums and moments. Most data fits 128-bit fixed point, where exact arithmetic is cheap; the tile handles the rest.

#include "aggregate/sums.h"

#include "aggregate/wide.h"
#include "base/vectorize.h"
#include "sweep/kernels.h"

namespace tilesaw {
namespace {

// While a sum has at most this many bits, Wide<2k> holds the expressions of the kth moment.
constexpr int kMostSumBits = 124;

// Values as whole multiples of 2^exponent.
struct FixedPoint {
  Kind kind;
  int exponent = 0;

  int bits = 0;  // No value has more.

  UInt128 magnitude(const Term& term) const {
    if (kind != Kind::kFloat) return term.magnitude;
    return UInt128{static_cast<uint64_t>(term.magnitude)} * (uint64_t{1} << ((term.exponent - exponent) & 63));
  }
};

// The least and greatest magnitude that are not zero.
TILESAW_VECTORIZED std::pair<Word, Word> magnitude_range(std::span<const Word> floats) {
  Word least = kInfinityWord;
  Word greatest = 0;
  for (const Word word : floats) {
    const Word magnitude = word < 0 ? -word : word;
    least = std::min(least, word == 0 ? kInfinityWord : magnitude);
    greatest = std::max(greatest, magnitude);
  }
  return {std::min(least, greatest), greatest};
}

std::optional<FixedPoint> fit_fixed_point(const Column& values, Kind kind) {
  const int spare_bits = kMostSumBits - std::bit_width(values.size());
  if (kind == Kind::kFloat) {
    const auto [least, greatest] = magnitude_range(values.words);
    const int exponent = Term::of_float(least).exponent;
    const int shift = Term::of_float(greatest).exponent - exponent;
    if (greatest == kInfinityWord || shift > std::min(63, spare_bits - 53)) return std::nullopt;
    return FixedPoint{.kind = kind, .exponent = exponent, .bits = 53 + shift};
  }
  int bits = 64;
  for (const Bytes wide : values.bytes) bits = std::max(bits, bit_width(Term::of(wide, kind).magnitude));
  return bits <= spare_bits ? std::optional(FixedPoint{.kind = kind, .bits = bits}) : std::nullopt;
}

// Writes the running totals after each value.
template <class Value>
TILESAW_VECTORIZED void accumulate(std::span<const Value> values, FixedPoint fixed, Int128* totals) {
  Int128 total = 0;
  for (const Value& value : values) {
    const Term term = Term::of(value, fixed.kind);
    const Int128 sign = -Int128{term.negative};
    *totals++ = total += (static_cast<Int128>(fixed.magnitude(term)) ^ sign) - sign;
  }
}

// Rounds totals to doubles, divided by their counts for an average. Writes kNanWord where it cannot tell.
template <class TotalOf>
TILESAW_VECTORIZED void round_quickly(TotalOf total_of, int exponent, bool divide, Ranges ranges, Word* results) {
  constexpr size_t kAtOnce = 256;
  const double unit = std::ldexp(1.0, exponent);
  std::array<double, kAtOnce> high;
  std::array<double, kAtOnce> low;
  for (size_t first = 0; first < ranges.size(); first += kAtOnce) {
    const size_t count = std::min(kAtOnce, ranges.size() - first);
    const Row* const begin = &ranges.begin[first];
    const Row* const end = &ranges.end[first];
    for (size_t i = 0; i < count; ++i) {
      const Int128 total = total_of(first + i);
      high[i] = static_cast<double>(static_cast<int64_t>(total >> 53));
      low[i] = static_cast<double>(static_cast<int64_t>(total) & ((int64_t{1} << 53) - 1));
    }
    for (size_t i = 0; i < count; ++i) {
      const auto values = static_cast<double>(std::max(1, static_cast<int32_t>(end[i] - begin[i])));
      const double rounded = divide ? try_round_quotient(high[i] * 0x1p53, low[i], values) : high[i] * 0x1p53 + low[i];
      results[first + i] = double_to_word(rounded * unit);
    }
  }
}

// A window's sum is the difference of two running totals.
class TotalsSweep final : public Sweep {
 public:
  TotalsSweep(const Column& column, FixedPoint fixed) : fixed_(fixed), totals_(column.size() + 1) {
    totals_[0] = 0;
    column.visit([&](auto values) { accumulate(values, fixed, totals_.data() + 1); });
  }

  Column run(const Operation& operation, Ranges ranges) const override {
    const auto whole = [totals = totals_.data(), ranges](size_t i) {
      return totals[ranges.end[i]] - totals[ranges.begin[i]];
    };
    if (!ranges.holes) return finish(operation, whole, ranges);
    const auto absent = total_absent<Int128>(ranges, [&](Row event) { return totals_[event + 1] - totals_[event]; });
    return finish(operation, [whole, absent = absent.data()](size_t i) { return whole(i) - absent[i]; },
                  {.begin = Vector<Row>(ranges.size(), 0), .end = ranges.sizes});
  }
  bool slides() const override { return false; }

 private:
  // Only the lengths of the ranges matter.
  Column finish(const Operation& operation, auto total_of, Ranges ranges) const {
    Column column{.words = Vector<Word>(ranges.size()), .valid = Vector<Flag>(ranges.size())};
    const Row longest = mark_filled(ranges, column.valid.data());
    const bool is_average = operation.function == Function::kAverage;
    // Scaling must not reach the subnormals, which would round a second time.
    const bool is_quick = (is_average || fixed_.kind == Kind::kFloat) && operation.input.scale == 0 &&
                          fixed_.exponent > -900 &&
                          std::bit_width(longest) < std::min(32, kTwoDoubleBits - fixed_.bits);
    if (is_quick) round_quickly(total_of, fixed_.exponent, is_average, ranges, column.words.data());
    if (is_quick && !is_average) return column;
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (is_quick && column.words[i] != kNanWord) continue;
      const Term total = Term::of(total_of(i), fixed_.exponent);
      column.words[i] = finish_total(operation, total, std::max(1U, ranges.end[i] - ranges.begin[i]));
    }
    return column;
  }

  FixedPoint fixed_;
  Vector<Int128> totals_;
};

template <size_t Order, class Value>
TILESAW_VECTORIZED Column slide_fixed_point(const Operation& operation, std::span<const Value> values, FixedPoint fixed,
                                            Ranges ranges) {
  using Number = Wide<2 * Order>;
  PowerSums<Number, Order> sums;
  ColumnBuilder out(Form::kWord, ranges.size());
  const auto update = [&](Row event, bool remove) {
    const Term term = Term::of(values[event], fixed.kind);
    sums.update(Number(fixed.magnitude(term)), term.negative, remove);
  };
  slide(
      ranges, [&](Row event) { update(event, false); }, [&](Row event) { update(event, true); },
      [&](size_t /*window*/) { out.add_optional(sums.finish(operation, fixed.exponent)); });
  return out.finish();
}

template <size_t Order>
class SlidingSumsSweep final : public Sweep {
 public:
  SlidingSumsSweep(Events::Shared values, std::optional<FixedPoint> fixed)
      : values_(std::move(values)), fixed_(fixed) {}

  Column run(const Operation& operation, Ranges ranges) const override {
    return values_->visit([&](auto values) {
      if constexpr (Order > 1) {
        if (fixed_) return slide_fixed_point<Order>(operation, values, *fixed_, ranges);
      }
      SumsTile<Order> tile(operation);
      ColumnBuilder out(Form::kWord, ranges.size());
      slide(
          ranges, [&](Row event) { tile.add(values[event]); }, [&](Row event) { tile.remove(values[event]); },
          [&](size_t /*window*/) { tile.finish(operation, out); });
      return out.finish();
    });
  }

 private:
  Events::Shared values_;
  std::optional<FixedPoint> fixed_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_sums(const Operation& operation, const Events& events) {
  const auto fixed = fit_fixed_point(*events.value, operation.input.kind);
  const State state = operation.info().state;
  if (state == State::kSquares) return std::make_unique<SlidingSumsSweep<2>>(events.value, fixed);
  if (state == State::kFourthPowers) return std::make_unique<SlidingSumsSweep<4>>(events.value, fixed);
  if (fixed) return std::make_unique<TotalsSweep>(*events.value, *fixed);
  return std::make_unique<SlidingSumsSweep<1>>(events.value, fixed);
}

}  // namespace tilesaw
