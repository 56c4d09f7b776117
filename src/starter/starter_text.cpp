#include "starter/starter_text.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include "base/names.h"
#include "starter/column_names.h"
#include "text/format.h"

namespace tilesaw {
namespace {

// Quoted, unless no reader of YAML could take it for anything but this text.
std::string scalar(std::string_view text) {
  constexpr std::array<std::string_view, 9> kWords = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || std::string_view("_-./").contains(c); };
  const bool starts_plainly =
      !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '/' || text.starts_with("../"));
  if (starts_plainly && std::ranges::all_of(text, is_plain) && !find_name(kWords, text)) return std::string(text);
  ByteBuffer quoted;
  append_json_string(text, quoted);
  return std::string(quoted.view());
}

// Gives plain names that differ in any letter case.
class Namer {
 public:
  std::string name(std::string_view text, std::string_view fallback) {
    std::string stem = column_names::to_identifier(text);
    if (stem.empty()) stem = fallback;
    std::string name = stem;
    for (int number = 2; find_name(taken_, name); ++number) name = fmt::format("{}_{}", stem, number);
    return taken_.emplace_back(name);
  }

 private:
  std::vector<std::string> taken_;
};

std::string source_name(const std::filesystem::path& path) {
  for (std::filesystem::path rest = path; rest.has_relative_path(); rest = rest.parent_path()) {
    const std::string part = rest.filename();
    const std::string name = column_names::to_identifier(part.substr(0, part.find('.')));
    if (!name.empty() && part.find_first_of("*?[=") == std::string::npos) return name;
  }
  return "events";
}

std::string spell_source(const Proposal& proposal, const Schema& schema, const std::string& path,
                         const std::string& decimal_separator) {
  const TimeColumn& time = proposal.time;
  std::string text =
      fmt::format("    path: {}\n    timestamp: {}  # In UTC, unless the times or `timezone` say otherwise.\n",
                  scalar(path), scalar(schema[time.column].name));
  for (const auto& [field, value] :
       {std::pair("timestamp_unit", time.settings.unit), std::pair("timestamp_format", time.settings.format),
        std::pair("decimal_separator", decimal_separator)}) {
    if (!value.empty()) text += fmt::format("    {}: {}\n", field, scalar(value));
  }
  if (!proposal.quoted_numbers.empty()) text += "    columns:  # The data has these numbers as text.\n";
  for (const size_t column : proposal.quoted_numbers)
    text += fmt::format("      {}: double\n", scalar(schema[column].name));
  return text;
}

std::string spell_view(const Proposal::View& view, std::span<const std::string> windows, const Schema& schema) {
  std::string text = view.key ? fmt::format("    keys: [{}]\n", scalar(schema[*view.key].name))
                              : "    keys: []  # No column looked like a key, so all events count together.\n";
  text += fmt::format("    aggregations:\n      - {{operation: count, windows: [{}]}}\n", fmt::join(windows, ", "));
  Namer namer;
  for (const auto& [column, operation] : view.aggregations) {
    const std::string& input = schema[column].name;
    const std::string usual = fmt::format("{}_{}", input, operation);
    const std::string name = namer.name(usual, operation);
    text += fmt::format("      - {{input_column: {}, operation: {}, windows: [{}{}]{}}}\n", scalar(input), operation,
                        windows.back(), std::string_view(operation) == "average" ? ", lifetime" : "",
                        name == usual ? "" : ", name: " + scalar(name));
  }
  return text;
}

}  // namespace

std::string spell_definitions(const Proposal& proposal, const Schema& schema, const std::string& path,
                              const std::string& decimal_separator) {
  const std::string source = scalar(source_name(path));
  std::string text = fmt::format(
      "# A source is a table of events. Its path starts from this file's folder.\n"
      "sources:\n  {}:\n{}\n"
      "# A view aggregates a source by a key. Each window gives a feature, over the events before a row's time.\n"
      "# Other operations include min, max, last, last_k and approx_quantile. `where` and `select` take SQL.\n"
      "views:\n",
      source, spell_source(proposal, schema, path, decimal_separator));
  for (Namer namer; const Proposal::View& view : proposal.views) {
    const std::string name = view.key ? "by_" + namer.name(schema[*view.key].name, "key") : "overall";
    text += fmt::format("  {}:\n    source: {}\n{}", scalar(name), source, spell_view(view, proposal.windows, schema));
  }
  return text;
}

}  // namespace tilesaw
