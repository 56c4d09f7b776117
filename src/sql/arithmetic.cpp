#include "sql/arithmetic.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include "value/from_arrow.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

// As DuckDB compares: NaN is the greatest, and equal to itself.
Word rank(Word number) { return number; }
Word rank(double number) { return double_to_word(number); }

// The array's own bits, as `type`.
Array relabel(const Array& array, const Type& type) {
  const auto data = array->data()->Copy();
  data->type = type;
  return arrow::MakeArray(data);
}

// These give false for an overflow.
bool add(Word a, Word b, Word& out) { return !__builtin_add_overflow(a, b, &out); }
bool subtract(Word a, Word b, Word& out) { return !__builtin_sub_overflow(a, b, &out); }
bool multiply(Word a, Word b, Word& out) { return !__builtin_mul_overflow(a, b, &out); }
bool negate(Word a, Word /*unused*/, Word& out) { return subtract(0, a, out); }

bool set(Word& out, auto number) {
  out = std::bit_cast<Word>(number);
  return true;
}
bool add(double a, double b, Word& out) { return set(out, a + b); }
bool subtract(double a, double b, Word& out) { return set(out, a - b); }
bool multiply(double a, double b, Word& out) { return set(out, a * b); }
bool negate(double a, double /*unused*/, Word& out) { return set(out, -a); }

}  // namespace

template <class Number>
bool Arithmetic::apply(Operator op, const Column& left, const Column& right, Column& out) {
  using Function = bool(Number, Number, Word&);
  const auto each = [&](auto function) {
    bool in_range = true;
    for (size_t row = 0; row < out.words.size(); ++row) {
      const auto a = std::bit_cast<Number>(left.words[row]);
      const auto b = std::bit_cast<Number>(right.words[row]);
      const bool is_valid = left.is_valid(row) && right.is_valid(row);
      in_range &= function(a, b, out.words[row]) || !is_valid;
      out.valid[row] = is_valid;
    }
    return in_range;
  };
  const auto real = [](Number number) { return static_cast<double>(number); };
  switch (op) {
    case Operator::kToDouble:
      return each([&](Number a, Number, Word& to) { return set(to, real(a)); });
    case Operator::kNegate:
      return each(static_cast<Function*>(negate));
    case Operator::kAbs:
      return each([&](Number a, Number, Word& to) { return std::signbit(real(a)) ? negate(a, a, to) : set(to, a); });
    case Operator::kLn:
      return each([&](Number a, Number, Word& to) { return set(to, std::log(real(a))) && !(a <= 0); });
    case Operator::kSqrt:
      return each([&](Number a, Number, Word& to) { return set(to, std::sqrt(real(a))) && !(a < 0); });
    case Operator::kAdd:
      return each([](Number a, Number b, Word& to) { return add(a, b, to); });
    case Operator::kSubtract:
      return each([](Number a, Number b, Word& to) { return subtract(a, b, to); });
    case Operator::kMultiply:
      return each([](Number a, Number b, Word& to) { return multiply(a, b, to); });
    case Operator::kDivide:
      return each([&](Number a, Number b, Word& to) { return set(to, real(a) / real(b)); });
    case Operator::kLess:
      return each([](Number a, Number b, Word& to) { return set(to, Word{rank(a) < rank(b)}); });
    case Operator::kLessOrEqual:
      return each([](Number a, Number b, Word& to) { return set(to, Word{rank(a) <= rank(b)}); });
    default:
      for (size_t row = 0; row < out.words.size(); ++row) {
        const Column& chosen = op == Operator::kCoalesce && !left.is_valid(row) ? right : left;
        const bool is_nulled =
            op == Operator::kNullIf && right.is_valid(row) &&
            rank(std::bit_cast<Number>(left.words[row])) == rank(std::bit_cast<Number>(right.words[row]));
        out.words[row] = chosen.words[row];
        out.valid[row] = chosen.is_valid(row) && !is_nulled;
      }
      return true;
  }
}

std::optional<std::vector<Array>> Arithmetic::run(const Batch& batch) const {
  std::vector<Column> values(steps_.size());
  for (size_t index = 0; const Step& step : steps_) {
    Column& out = values[index++];
    if (step.op == Operator::kColumn) {
      out = from_arrow(relabel(to_plain(batch.columns[step.left]), arrow::int64()));
    } else if (step.op == Operator::kConstant) {
      out.words.assign(batch.rows, step.constant);
    } else {
      out = {.words = Vector<Word>(batch.rows), .valid = Vector<Flag>(batch.rows)};
      const auto function = steps_[step.left].result == Holds::kDouble ? apply<double> : apply<Word>;
      if (!function(step.op, values[step.left], values[step.right], out)) return std::nullopt;
    }
  }
  std::vector<Array> outputs;
  for (const size_t step : outputs_) {
    const Holds holds = steps_[step].result;
    const Array array = to_arrow(values[step], holds == Holds::kBoolean ? arrow::boolean() : arrow::int64());
    outputs.push_back(holds == Holds::kDouble ? relabel(array, arrow::float64()) : array);
  }
  return outputs;
}

}  // namespace tilesaw
