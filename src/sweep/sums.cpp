// Sums and moments. Most data fits 128-bit fixed point, where exact arithmetic is cheap; the tile handles the rest.

#include "aggregate/sums.h"

#include "aggregate/wide.h"
#include "base/parallel.h"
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

  UInt128 magnitude(const Term& term) const { return term.magnitude << std::max(0, term.exponent - exponent); }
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
    if (greatest == kInfinityWord || 53 + Term::of_float(greatest).exponent - exponent > spare_bits)
      return std::nullopt;
    return FixedPoint{.kind = kind, .exponent = exponent};
  }
  const auto fits = [&](Bytes wide) { return bit_width(Term::of(wide, kind).magnitude) <= spare_bits; };
  return std::ranges::all_of(values.bytes, fits) ? std::optional(FixedPoint{.kind = kind}) : std::nullopt;
}

template <class Value>
TILESAW_VECTORIZED void accumulate(std::span<const Value> values, FixedPoint fixed, Int128* totals) {
  Int128 total = 0;
  for (const Value& value : values) {
    const Term term = Term::of(value, fixed.kind);
    const Int128 sign = -Int128{term.negative};
    *totals++ = total += (static_cast<Int128>(fixed.magnitude(term)) ^ sign) - sign;
  }
}

TILESAW_VECTORIZED Column finish_totals(const Operation& shared, const Int128* totals, int exponent, Ranges ranges) {
  const Operation operation = shared;  // A private copy lets the compiler hoist the tests of its fields.
  ColumnBuilder out(Form::kWord, ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Row begin = ranges.begin[i];
    const Row end = ranges.end[i];
    if (begin == end) {
      out.add_null();
    } else {
      out.add(finish_total(operation, Term::of(totals[end] - totals[begin], exponent), end - begin));
    }
  }
  return out.finish();
}

// A window's sum is the difference of two running totals.
class TotalsSweep final : public Sweep {
 public:
  TotalsSweep(const Column& column, FixedPoint fixed) : exponent_(fixed.exponent), totals_(column.size() + 1) {
    totals_[0] = 0;
    column.visit([&](auto values) { accumulate(values, fixed, totals_.data() + 1); });
  }

  Column run(const Operation& operation, Ranges ranges) const override {
    return finish_totals(operation, totals_.data(), exponent_, ranges);
  }
  bool slides() const override { return false; }

 private:
  int exponent_;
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
