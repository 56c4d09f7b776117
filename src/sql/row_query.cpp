#include "sql/row_query.h"

#include <absl/strings/match.h>
#include <arrow/type.h>

#include "base/names.h"
#include "sql/expression.h"

namespace tilesaw {
namespace {

// The line end closes any trailing comment.
std::string bracketed(const Marked& expression) { return "(" + expression.text + "\n)"; }

}  // namespace

std::string unknown_column(std::string_view name, const Schema& input, std::vector<std::string> selected,
                           std::string_view subject) {
  std::ranges::copy(names_of(input), std::back_inserter(selected));
  return fmt::format("in {}, {}", subject, unknown_name("column", name, selected));
}

RowQuery::RowQuery(const Schema& input, const RowProgram::Definition& definition, std::vector<Marked> computed,
                   std::string_view subject, Connection& connection)
    : input_(input), subject_(subject) {
  for (const Named& entry : definition.select) names_.push_back(entry.name);
  for (const Named& entry : definition.select) {
    select_.push_back(resolve(entry.value, connection));
    if (const auto replaced = find_field(input_, entry.name)) select_.back().columns.insert(*replaced);
  }
  order_selected();
  if (definition.where) where_ = resolve(definition.where, connection);
  for (Marked& output : computed) {
    const auto selected = find_name(names_, output.text);
    if (selected) output.text = quote_identifier(names_[*selected]);
    outputs_.push_back(selected ? Expression{.text = std::move(output), .selected = {*selected}}
                                : resolve(output, connection));
  }
}

RowQuery::Expression RowQuery::resolve(const Marked& text, Connection& connection) const {
  const References references = text.mark.blame([&] { return analyze_expression(text.text, connection); });
  Expression expression{.text = text};
  const auto use = [&](const std::string& name) {
    const auto column = find_field(input_, name);
    const auto selected = find_name(names_, name);
    if (column) expression.columns.insert(*column);
    if (selected && !column) expression.selected.insert(*selected);
    return column || selected;
  };
  for (const std::string& name : references.possible) use(name);
  for (const std::string& name : references.certain) {
    if (use(name)) continue;
    if (absl::StartsWithIgnoreCase(name, "current_") || absl::StartsWithIgnoreCase(name, "localtime")) {
      text.mark.fail("{} cannot be used: SQL here must be deterministic and row-wise", name);
    }
    text.mark.fail("{}", unknown_column(name, input_, names_, subject_));
  }
  return expression;
}

void RowQuery::order_selected() {
  for (bool deepened = true; deepened;) {
    deepened = false;
    for (size_t i = 0; i < select_.size(); ++i) {
      Expression& expression = select_[i];
      for (const size_t used : expression.selected) {
        deepened |= expression.depth <= select_[used].depth;
        expression.depth = std::max(expression.depth, select_[used].depth + 1);
      }
      if (expression.depth >= select_.size()) {
        expression.text.mark.fail("{} depends on itself, or on something that does", quote(names_[i]));
      }
      depths_ = std::max(depths_, expression.depth + 1);
    }
  }
}

std::vector<size_t> RowQuery::columns() const {
  std::set<size_t> columns = where_ ? where_->columns : std::set<size_t>();
  for (const auto* expressions : {&select_, &outputs_}) {
    for (const Expression& expression : *expressions) {
      columns.insert(expression.columns.begin(), expression.columns.end());
    }
  }
  return {columns.begin(), columns.end()};
}

std::string RowQuery::column_for(size_t selected) const {
  return find_field(input_, names_[selected]) ? fmt::format("__tilesaw_{}", selected)
                                              : quote_identifier(names_[selected]);
}

std::string RowQuery::with_selected(size_t depth, std::string_view table) const {
  // A table would give a column without values a type, which its uses might not suit.
  std::string sql = fmt::format("SELECT {}", kRowColumn);
  for (const size_t column : columns()) {
    const Field& field = input_[column];
    sql += fmt::format(", {}{}", field.type->id() == arrow::Type::NA ? "NULL AS " : "", quote_identifier(field.name));
  }
  sql += fmt::format(" FROM {}", table);
  for (size_t level = 0; level < depth; ++level) {
    std::string added;
    for (size_t i = 0; i < select_.size(); ++i) {
      if (select_[i].depth == level) added += fmt::format(", {} AS {}", bracketed(select_[i].text), column_for(i));
    }
    sql = fmt::format("SELECT *{} FROM ({})", added, sql);
  }
  return sql;
}

std::string RowQuery::filtered(std::string_view table) const {
  std::string sql = with_selected(depths_, table);
  if (where_) sql = fmt::format("SELECT * FROM ({}) WHERE {}", sql, bracketed(where_->text));
  for (size_t i = 0; i < names_.size(); ++i) {
    if (const auto replaced = find_field(input_, names_[i])) {
      sql = fmt::format("SELECT * REPLACE ({} AS {}) FROM ({})", column_for(i),
                        quote_identifier(input_[*replaced].name), sql);
    }
  }
  return sql;
}

std::string RowQuery::sql(std::string_view table) const {
  std::string list = kRowColumn;
  for (const Expression& output : outputs_) list += ", " + bracketed(output.text);
  return fmt::format("SELECT {} FROM ({})", list, filtered(table));
}

void RowQuery::trace(const Expression& expression, RowProgram::Lineage& lineage) const {
  lineage.columns.insert(expression.columns.begin(), expression.columns.end());
  for (const size_t entry : expression.selected) {
    if (lineage.selected.emplace(names_[entry], select_[entry].text.text).second) trace(select_[entry], lineage);
  }
}

RowProgram::Lineage RowQuery::lineage(std::optional<size_t> output) const {
  Expression expression = output ? outputs_[*output] : where_.value_or(Expression());
  for (const size_t column : expression.columns) {  // Outputs see the entries that replace columns.
    if (const auto entry = find_name(names_, input_[column].name); entry && output) expression.selected.insert(*entry);
  }
  RowProgram::Lineage lineage{.text = expression.text.text};
  trace(expression, lineage);
  return lineage;
}

std::vector<RowQuery::Step> RowQuery::steps() const {
  std::vector<Step> steps;
  const auto add = [&](const Expression& expression, const std::string& from) {
    steps.push_back(
        {expression.text, fmt::format("SELECT {} FROM ({})", bracketed(expression.text), from), expression.columns});
  };
  for (size_t depth = 0; depth < depths_; ++depth) {
    for (const Expression& expression : select_) {
      if (expression.depth == depth) add(expression, with_selected(depth));
    }
  }
  if (where_) steps.push_back({where_->text, fmt::format("SELECT 1 FROM ({})", filtered()), where_->columns});
  for (const Expression& output : outputs_) add(output, filtered());
  return steps;
}

}  // namespace tilesaw
