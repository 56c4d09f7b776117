// Turns DuckDB's parse trees into steps, with the types that its binder would give them.

#include <arrow/type.h>
#include <simdjson.h>

#include "base/names.h"
#include "sql/arithmetic.h"
#include "sql/expression.h"

namespace tilesaw {
namespace {

using Json = simdjson::dom::element;

// Each step holds a column for a whole batch.
constexpr size_t kMostSteps = 256;

struct NotArithmetic : std::exception {};

void require(bool condition) {
  if (!condition) throw NotArithmetic();
}

}  // namespace

class Arithmetic::Compiler {
 public:
  Compiler(const Schema& input, std::span<const Named> select, Connection& connection, std::vector<Step>& steps)
      : input_(input), select_(select), connection_(connection), steps_(steps) {}

  size_t compile_output(const std::string& text) {
    const auto entry = find_name(select_, text, &Named::name);
    return entry ? compile_selected(*entry) : compile_text(text);
  }

 private:
  // A literal has no type until it meets a column: 2 may become a bigint or a double, and 2.5 only a double.
  struct Operand {
    std::optional<size_t> step;
    std::optional<Word> integer;
    double real = 0;
  };

  size_t compile_text(const std::string& text) {
    simdjson::dom::parser parser;
    const Json tree = parser.parse(parse_expression(text, connection_));
    const Operand result = compile(tree["statements"].at(0)["node"]["select_list"].at(0));
    require(result.step.has_value());
    return *result.step;
  }

  size_t compile_selected(size_t entry) {
    if (!selected_.contains(entry)) selected_.emplace(entry, compile_text(select_[entry].value.text));
    return selected_.at(entry);
  }

  size_t add(const Step& step) {
    require(steps_.size() < kMostSteps);
    steps_.push_back(step);
    return steps_.size() - 1;
  }

  bool is_double(const Operand& operand) const {
    return operand.step && steps_[*operand.step].result == Holds::kDouble;
  }

  size_t as(Holds holds, const Operand& operand) {
    if (!operand.step) {
      require(holds == Holds::kDouble || operand.integer);
      const Word constant = holds == Holds::kDouble ? std::bit_cast<Word>(operand.real) : *operand.integer;
      return add({.op = Operator::kConstant, .result = holds, .constant = constant});
    }
    if (steps_[*operand.step].result == holds) return *operand.step;
    require(steps_[*operand.step].result == Holds::kBigint);
    return add({.op = Operator::kToDouble, .result = holds, .left = *operand.step, .right = *operand.step});
  }

  Operand unary(Operator op, const Operand& operand) {
    require(operand.step.has_value());
    const bool is_real = is_double(operand) || (op != Operator::kNegate && op != Operator::kAbs);
    const Holds holds = is_real ? Holds::kDouble : Holds::kBigint;
    const size_t step = as(holds, operand);
    return {op == Operator::kToDouble ? step : add({.op = op, .result = holds, .left = step, .right = step})};
  }

  Operand binary(Operator op, const Operand& left, const Operand& right) {
    require(left.step || right.step);
    const Holds holds =
        op == Operator::kDivide || is_double(left) || is_double(right) ? Holds::kDouble : Holds::kBigint;
    // Its result has the type of its first argument.
    require(op != Operator::kNullIf || (left.step && steps_[*left.step].result == holds));
    return {add({.op = op,
                 .result = op >= Operator::kLess ? Holds::kBoolean : holds,
                 .left = as(holds, left),
                 .right = as(holds, right)})};
  }

  Operand compile_column(Json names) {
    require(names.get_array().size() == 1);
    const std::string_view name = names.at(0);
    const auto column = find_field(input_, name);
    if (!column) return {compile_selected(find_name(select_, name, &Named::name).value())};
    const auto id = plain_type(input_[*column].type)->id();
    require(id == arrow::Type::INT64 || id == arrow::Type::DOUBLE);
    return {add({.op = Operator::kColumn,
                 .result = id == arrow::Type::INT64 ? Holds::kBigint : Holds::kDouble,
                 .left = *column})};
  }

  static Operand compile_constant(Json value) {
    const std::string_view type = value["type"]["id"];
    if (type == "DOUBLE") return {.real = value["value"]};
    const int64_t digits = value["value"];
    if (type == "INTEGER" || type == "BIGINT") return {.integer = digits, .real = static_cast<double>(digits)};
    // Up to 15 digits, both sides of the division are exact.
    require(type == "DECIMAL" && int64_t(value["type"]["type_info"]["width"]) <= 15);
    double unit = 1;
    for (int64_t scale = value["type"]["type_info"]["scale"]; scale > 0; --scale) unit *= 10;
    return {.real = static_cast<double>(digits) / unit};
  }

  Operand compile_call(std::string_view name, Json node) {
    using enum Operator;
    static const std::map<std::pair<std::string_view, size_t>, Operator> operators = {
        {{"-", 1}, kNegate},      {{"abs", 1}, kAbs},
        {{"ln", 1}, kLn},         {{"sqrt", 1}, kSqrt},
        {{"+", 2}, kAdd},         {{"-", 2}, kSubtract},
        {{"*", 2}, kMultiply},    {{"/", 2}, kDivide},
        {{"nullif", 2}, kNullIf}, {{"OPERATOR_COALESCE", 2}, kCoalesce}};
    const simdjson::dom::array children = node["children"];
    const auto found = operators.find({name, children.size()});
    require(found != operators.end() && node["schema"].error());
    const Operand first = compile(children.at(0));
    return children.size() == 1 ? unary(found->second, first) : binary(found->second, first, compile(children.at(1)));
  }

  Operand compile(Json node) {
    const std::string_view type = node["type"];
    if (type == "COLUMN_REF") return compile_column(node["column_names"]);
    if (type == "VALUE_CONSTANT") return compile_constant(node["value"]);
    if (type == "FUNCTION") return compile_call(node["function_name"], node);
    if (type == "OPERATOR_CAST") {
      require(std::string_view(node["cast_type"]["id"]) == "DOUBLE");
      return unary(Operator::kToDouble, compile(node["child"]));
    }
    const bool is_greater = type.starts_with("COMPARE_GREATERTHAN");
    if (!is_greater && !type.starts_with("COMPARE_LESSTHAN")) return compile_call(type, node);
    const Operand lesser = compile(node[is_greater ? "right" : "left"]);
    return binary(type.ends_with("OREQUALTO") ? Operator::kLessOrEqual : Operator::kLess, lesser,
                  compile(node[is_greater ? "left" : "right"]));
  }

  const Schema& input_;
  std::span<const Named> select_;
  Connection& connection_;
  std::vector<Step>& steps_;
  std::map<size_t, size_t> selected_;
};

std::unique_ptr<const Arithmetic> Arithmetic::compile(const Schema& input, std::span<const Named> select,
                                                      std::span<const Marked> outputs, Connection& connection) {
  auto program = std::make_unique<Arithmetic>();
  try {
    Compiler compiler(input, select, connection, program->steps_);
    for (const Marked& output : outputs) program->outputs_.push_back(compiler.compile_output(output.text));
  } catch (const std::exception&) {  // That includes a tree without the members that these forms have.
    return nullptr;
  }
  return program;
}

}  // namespace tilesaw
