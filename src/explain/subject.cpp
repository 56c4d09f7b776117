#include "explain/subject.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>

#include "base/names.h"
#include "base/status.h"
#include "explain/values.h"
#include "explain/wording.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

std::vector<Explanation::Sql> selected_for(const View& view, const Feature& feature) {
  std::map<std::string, std::string> used;
  for (const std::optional<size_t>& input : {feature.input, feature.bucket}) {
    if (input) used.merge(view.program.lineage(view.inputs[*input].output).selected);
  }
  std::vector<Explanation::Sql> select;
  for (const auto& [name, sql] : used) select.push_back({name, sql});
  return select;
}

void set_window_values(const Array& value, bool is_series, std::vector<Explanation::Contents>& windows) {
  if (value->IsNull(0)) return;
  const Array values = is_series ? static_cast<const arrow::ListArray&>(*to_plain(value)).value_slice(0) : value;
  const Formatter format = json_formatter(values);
  for (int64_t row = 0; Explanation::Contents& window : windows) window.value = json_text(format, row++);
}

}  // namespace

Subject::Subject(const Definitions& definitions, const ServiceReader& reader, const Question& question)
    : reader_(reader) {
  const auto output = find_field(reader.outputs(), question.feature);
  if (!output) throw DefinitionError("{}", unknown_name("feature", question.feature, names_of(reader.outputs())));
  find_uses(*output);
  size_t windows = 0;
  for (const Aggregate& aggregate : aggregates_) {
    const ViewDefinition& view = definitions.views[service().definition.joins[aggregate.join].view];
    windows += view.features[aggregate.feature].windows.size();
  }
  limit_ = std::min(question.limit, Question::kLargestLimit / std::max<size_t>(windows, 1));
  try {
    take_inputs(question);
  } catch (const DataError& error) {
    throw DefinitionError("{}", error.what());
  }
}

void Subject::find_uses(size_t output) {
  const Service& service = this->service();
  std::set<size_t> columns = {service.input_count + output};  // Of the scope.
  if (output >= view_feature_count()) {
    const RowProgram::Lineage lineage = service.derived->lineage(output - view_feature_count());
    columns = lineage.columns;
    derived_ = {output};
    for (const auto& [name, sql] : lineage.selected) {
      const size_t other = view_feature_count() + find_name(service.definition.derived, name, &Named::name).value();
      if (other != output) derived_.push_back(other);
    }
  }
  inputs_ = {columns.begin(), columns.lower_bound(service.input_count)};
  for (size_t join = 0, next = 0; join < service.definition.joins.size(); ++join) {
    const JoinDefinition& definition = service.definition.joins[join];
    for (size_t position = 0; position < definition.features.size(); ++position, ++next) {
      if (!columns.contains(service.input_count + next)) continue;
      aggregates_.push_back(
          {.output = next, .join = join, .position = position, .feature = definition.features[position]});
      for (const Marked& key : definition.spine_keys) inputs_.insert(find_field(service.scope, key.text).value());
    }
  }
}

void Subject::take_inputs(const Question& question) {
  given_ = question.inputs(reader_);
  for (size_t index = 0; index < service().input_count; ++index) {
    const Field& field = service().scope[index];
    if (find_field(given_.schema, field.name)) continue;
    if (inputs_.contains(index)) {
      throw DataError("{} lacks {}, which {} needs", given_.batch.origin.name, quote(field.name),
                      quote(question.feature));
    }
    given_.add(field.name, check(arrow::MakeArrayOfNull(field.type, 1)));
  }
  reader_.prepare(given_);
}

const Array& Subject::input(std::string_view name) const {
  return given_.batch.columns[find_field(given_.schema, name).value()];
}

Explanation::Aggregation Subject::outline(const Aggregate& aggregate, const View& view, const LeadingEdge& rule,
                                          Instant at, Instant edge) const {
  const JoinDefinition& join = service().definition.joins[aggregate.join];
  const Feature& feature = view.features[aggregate.feature];
  Explanation::Aggregation aggregation{.view = view.definition.name,
                                       .source = view.source.definition.name,
                                       .operation = feature.operation.info().names[0],
                                       .input_column = feature.definition->input.text,
                                       .bucket_column = feature.definition->bucket.text,
                                       .select = selected_for(view, feature),
                                       .where = view.definition.where.text,
                                       .edge = {rule.kind, edge, why_edge_is(rule, at, edge)},
                                       .is_series = feature.definition->is_series};
  for (size_t key = 0; key < join.spine_keys.size(); ++key) {
    aggregation.key.push_back({view.definition.keys[key].text, json_text(input(join.spine_keys[key].text))});
  }
  for (const Window& window : feature.definition->windows) {
    const auto [start, end] = window.bounds();
    aggregation.windows.push_back({.window = window, .span = {start ? start->at(edge) : kDistantPast, end.at(edge)}});
  }
  return aggregation;
}

Explanation Subject::conclude(Instant at, std::vector<Explanation::Aggregation> aggregations,
                              const std::function<Outcome(size_t)>& outcome) const {
  Explanation explanation{.service = service().definition.name, .at = at};
  for (const size_t index : inputs_) {
    const std::string& name = service().scope[index].name;
    explanation.inputs.push_back({name, json_text(input(name))});
  }
  const auto add = [&](size_t output, const Outcome& found) -> Explanation::Feature& {
    const Field& field = reader_.outputs()[output];
    return explanation.features.emplace_back(field.name, type_name(field.type),
                                             Explanation::Value{json_text(found.value), found.unavailable});
  };
  for (const size_t output : derived_) {
    add(output, outcome(output)).sql = service().definition.derived[output - view_feature_count()].value.text;
  }
  for (auto aggregation = aggregations.begin(); const Aggregate& aggregate : aggregates_) {
    const Outcome found = outcome(aggregate.output);
    set_window_values(found.value, aggregation->is_series, aggregation->windows);
    add(aggregate.output, found).aggregation = std::move(*aggregation++);
  }
  return explanation;
}

}  // namespace tilesaw
