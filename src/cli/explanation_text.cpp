#include "cli/explanation_text.h"

#include <ranges>

#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/printable.h"
#include "cli/report.h"
#include "explain/wording.h"

namespace tilesaw {
namespace {

// Aligned and indented.
std::string table(TextTable rows) {
  if (rows.empty()) return "";
  for (std::vector<std::string>& row : rows) {
    std::ranges::transform(row, row.begin(), printable);
    row.insert(row.begin(), "");
  }
  return align(rows);
}

std::string line(std::string_view text) { return printable(text) + '\n'; }

std::string spell(std::span<const Explanation::Input> inputs) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : inputs) pairs.push_back(name + '=' + value);
  return pairs.empty() ? "none" : fmt::format("{}", fmt::join(pairs, " "));
}

std::string spell(Explanation::Span span, Closed closed) {
  const auto [start, end] = span.ends(closed);
  return fmt::format("{}{}, {}{}", closed == Closed::kLeft && start ? '[' : '(',
                     start ? format_instant(*start) : "the beginning", format_instant(end),
                     closed == Closed::kLeft ? ')' : ']');
}

std::string spell(const Window& window) {
  std::string text =
      fmt::format("{} {}", window.length ? spell_duration(*window.length) : "lifetime", tilesaw::spell(window.kind));
  if (window.kind != WindowKind::kSliding) text += ", hop " + spell_duration(window.hop);
  return window.offset ? text + ", offset " + spell_duration(window.offset) : text;
}

std::string spell(const Explanation::Event& event) {
  std::string text = event.value;
  if (!event.bucket.empty()) text += fmt::format("{}in bucket {}", text.empty() ? "" : " ", event.bucket);
  if (event.had_arrived) return text;
  return fmt::format("{}{}(not counted: arrived {})", text, text.empty() ? "" : "  ", format_instant(*event.arrival));
}

std::string report_contents(const Explanation::Contents& contents, bool is_from_history) {
  TextTable rows;
  for (const Explanation::Tile& tile : contents.tiles) {
    rows.push_back({tile.is_compacted ? "compacted tile" : "stream tile", spell(tile.span, contents.window.closed),
                    tile.value.unavailable.empty() ? tile.value.json : tile.value.unavailable});
  }
  if (contents.more_tiles) rows.push_back({"later tiles", format_count(contents.more_tiles) + " not listed", ""});
  if (contents.more_events) rows.push_back({"earlier events", format_count(contents.more_events) + " not listed", ""});
  for (const Explanation::Event& event : contents.events) {
    rows.push_back({is_from_history ? "event" : "stream event", format_instant(event.time), spell(event)});
  }
  if (rows.empty()) return "  nothing is in it\n";
  if (contents.not_arrived == 0) return table(rows);
  return table(rows) + fmt::format("  {} of the window's events had not arrived\n", format_count(contents.not_arrived));
}

void add_stored(const Explanation::Stored& stored, TextTable& facts) {
  if (stored.cutoff) facts.push_back({"cutoff", format_instant(*stored.cutoff)});
  facts.push_back({"compacted", stored.compacted_at
                                    ? fmt::format("{}, and serves until {}", format_instant(*stored.compacted_at),
                                                  format_instant(*stored.horizon))
                                    : "never"});
  if (stored.caught_up) facts.push_back({"caught up to", format_instant(*stored.caught_up)});
  if (stored.edges.empty()) return;
  const auto edges = stored.edges | std::views::transform(format_instant);
  facts.push_back({"stored edges", fmt::format("{}", fmt::join(edges, ", "))});
}

void add_aggregation(const Explanation::Aggregation& aggregation, TextTable& facts) {
  facts.push_back({"view", fmt::format("{}, of source {}", aggregation.view, aggregation.source)});
  facts.push_back({"key", spell(aggregation.key)});
  facts.push_back(
      {"operation", fmt::format("{} of {}{}{}", aggregation.operation,
                                aggregation.input_column.empty() ? "rows" : aggregation.input_column,
                                aggregation.bucket_column.empty() ? "" : " by ", aggregation.bucket_column)});
  for (const auto& [name, sql] : aggregation.select) facts.push_back({"select", name + " = " + sql});
  if (!aggregation.where.empty()) facts.push_back({"where", aggregation.where});
  facts.push_back({"leading edge", format_instant(aggregation.edge.time) + ": " + aggregation.edge.reason});
  if (aggregation.stored) add_stored(*aggregation.stored, facts);
}

std::string report_windows(const Explanation::Aggregation& aggregation, bool is_available) {
  const bool is_finished = aggregation.stored && aggregation.edge.kind == LeadingEdge::Kind::kBatchOnly;
  std::string text;
  for (size_t number = 0; const Explanation::Contents& contents : aggregation.windows) {
    const std::string which =
        aggregation.is_series ? fmt::format(" {} of {}", ++number, aggregation.windows.size()) : "";
    text += '\n' + line(fmt::format("Window{}: {}, {}{}", which, spell(contents.window),
                                    spell(contents.span, contents.window.closed),
                                    aggregation.is_series && is_available ? " = " + contents.value : ""));
    const bool has_parts = !contents.tiles.empty() || !contents.events.empty();
    if (!is_finished && (is_available || has_parts)) text += report_contents(contents, !aggregation.stored);
  }
  return is_finished
             ? text + "\nThe store holds only a batch-only view's finished values; --history lists the events.\n"
             : text;
}

// `facts` come before the feature's own.
std::string report_feature(const Explanation::Feature& feature, TextTable facts) {
  const auto& [json, unavailable] = feature.value;
  const std::string heading =
      line(feature.name + (unavailable.empty() ? " = " + json : " is unavailable: " + unavailable));
  facts.push_back({"type", feature.type});
  if (!feature.aggregation) {
    facts.push_back({"derived as", feature.sql});
    return heading + table(facts);
  }
  add_aggregation(*feature.aggregation, facts);
  return heading + table(facts) + report_windows(*feature.aggregation, unavailable.empty());
}

}  // namespace

std::string to_text(const Explanation& explanation) {
  std::string from = explanation.is_from_history ? "history, as in a backfill" : "the store";
  if (!explanation.why_history.empty()) from += " (" + explanation.why_history + ')';
  TextTable facts = {{"at", format_instant(explanation.at)}, {"from", from}};
  if (!explanation.features[0].aggregation) facts.push_back({"inputs", spell(explanation.inputs)});
  std::string text = report_feature(explanation.features[0], facts);
  for (const Explanation::Feature& used : std::span(explanation.features).subspan(1)) {
    text += "\nIt uses " + report_feature(used, {});
  }
  return text;
}

}  // namespace tilesaw
