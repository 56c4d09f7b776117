#include "explain/question.h"

#include <absl/strings/numbers.h>

#include "base/names.h"
#include "online/engine.h"
#include "text/json_lines.h"

namespace tilesaw {
namespace {

size_t parse_limit(std::string_view text) {
  size_t limit = 0;
  if (!absl::SimpleAtoi(text, &limit) || limit > Question::kLargestLimit) {
    throw DataError("`limit`: {} is not a number from 0 to {}", quote(text), Question::kLargestLimit);
  }
  return limit;
}

}  // namespace

Question parse_question(std::string service, std::string_view json) {
  const auto document = std::make_shared<JsonDocument>(json);
  Question question{.service = std::move(service)};
  std::span<const Cells> inputs;
  for (const Cells& field : document->root().fields) {
    const std::vector<std::string> names = {"feature", "inputs", "at", "leading_edge", "limit"};
    if (!std::ranges::contains(names, field.name)) throw DataError("{}", unknown_name("field", field.name, names));
    if (field.cells.empty()) continue;
    const std::string_view text = field.cells[0].text;
    if (field.name == "feature") {
      question.feature = text;
    } else if (field.name == "at") {
      question.when.at = parse_instant(text, "`at`");
    } else if (field.name == "leading_edge") {
      question.when.edge = parse_leading_edge(text, "`leading_edge`");
    } else if (field.name == "limit") {
      question.limit = parse_limit(text);
    } else if (field.is_one(Cell::Shape::kObject) && !field.too_many_fields) {
      inputs = field.fields;
    } else {
      throw DataError(R"(`inputs` must be an object of up to 1,000 values, such as {{"user_id": 42}})");
    }
  }
  if (question.feature.empty() || !document->root().is_one(Cell::Shape::kObject)) {
    throw DataError("the body must be an object with `feature`, the name of the one to explain");
  }
  question.inputs = [document, inputs](const ServiceReader& reader) {
    GivenRows given{.batch = {.rows = 1, .origin = {.name = "the request"}}};
    for (const Cells& input : inputs) reader.add_input(input.name, input, given);
    return given;
  };
  return question;
}

}  // namespace tilesaw
