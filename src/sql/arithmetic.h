#pragma once

#include "sql/database.h"
#include "sql/row_program.h"
#include "value/column.h"

namespace tilesaw {

// Evaluates plain arithmetic on bigint and double columns, where a call of DuckDB would take a hundred times as long as
// the work. It leaves all else to DuckDB, errors too, and a test holds the two equal. Thread-safe.
class Arithmetic {
 public:
  // Null unless every output is such arithmetic. The expressions have been checked, and none replaces a column.
  static std::unique_ptr<const Arithmetic> compile(const Schema& input, std::span<const Named> select,
                                                   std::span<const Marked> outputs, Connection& connection);

  // Nothing if some row is out of range.
  std::optional<std::vector<Array>> run(const Batch& batch) const;

 private:
  enum class Operator : uint8_t {
    kColumn,
    kConstant,
    kToDouble,
    kNegate,
    kAbs,
    kLn,
    kSqrt,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kCoalesce,
    kNullIf,
    kLess,
    kLessOrEqual,
  };
  enum class Holds : uint8_t { kBigint, kDouble, kBoolean };

  struct Step {
    Operator op;
    Holds result;
    // Earlier steps or, for a column, its position.
    size_t left = 0;
    size_t right = 0;
    Word constant = 0;
  };
  class Compiler;

  // Words hold the bits of doubles here, as the sign of a zero matters.
  template <class Number>
  static bool apply(Operator op, const Column& left, const Column& right, Column& out);

  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
};

}  // namespace tilesaw
