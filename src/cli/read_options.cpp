#include "cli/read_options.h"

#include "base/names.h"
#include "online/engine.h"
#include "text/json_lines.h"

namespace tilesaw {

std::array<CLI::Option*, 2> ReadOptions::add_to(CLI::App& command) {
  CLI::Option* const row = command.add_option("INPUTS", inputs, "The keys and request inputs, such as user_id=42");
  CLI::Option* const at = command.add_option_function<std::string>(
      "--at", [this](const std::string& text) { when.at = parse_instant(text, "--at"); }, "Default: now");
  command.add_option_function<std::string>(
      "--leading-edge", [this](const std::string& text) { when.edge = parse_leading_edge(text, "--leading-edge"); },
      "wall_clock or latest_event_time. Default: each view's");
  return {row, at};
}

GivenRows ReadOptions::parse_inputs(const ServiceReader& reader) const {
  const auto fields = reader.service().inputs();
  GivenRows given{.batch = {.rows = 1, .origin = {.name = "the command line"}}};
  for (const std::string_view argument : inputs) {
    const size_t equals = argument.find('=');
    if (equals == std::string_view::npos) throw DataError("{} is not NAME=VALUE", quote(argument));
    const std::string name(argument.substr(0, equals));
    const std::string_view value = argument.substr(equals + 1);
    const auto input = find_name(fields, name, &Field::name);
    if (!input) throw DataError("{}", unknown_name("key or input", name, names_of({fields.begin(), fields.end()})));
    if (ValueType::of(fields[*input].type).kind == Kind::kNested) {
      reader.add_input(name, JsonDocument(value).root(), given);
    } else {
      reader.add_input(name, {.cells = {{.text = value, .shape = Cell::Shape::kString}}}, given);
    }
  }
  return given;
}

}  // namespace tilesaw
