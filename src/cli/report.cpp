#include "cli/report.h"

#include <arrow/type.h>
#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/names.h"

namespace tilesaw {
namespace {

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

// Lists the counts that are not zero, each with what it counts.
std::string reasons(std::initializer_list<std::pair<size_t, std::string_view>> counts) {
  std::vector<std::string> parts;
  for (const auto& [count, reason] : counts) {
    if (count) parts.push_back(fmt::format("{} {}", format_count(count), reason));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string report_rows(const Summary::SourceRows& source) {
  std::string text = fmt::format("Read {} from source {}", counted(source.read, "event"), source.name);
  if (source.materialized) text += fmt::format(", {} from the offline store", format_count(source.materialized));
  return source.tiles ? text + fmt::format(", and {} from the cache", counted(source.tiles, "tile")) : text;
}

std::string report_sources(const std::vector<Summary::SourceRows>& sources) {
  std::string text;
  for (const auto& source : sources) text += report_rows(source) + '\n';
  return text;
}

std::string footprint(const Validation::Feature& feature) {
  if (!feature.grows_with.empty()) return "unbounded: grows with " + feature.grows_with;
  if (!feature.shares_with.empty()) return "shared with " + feature.shares_with;
  return feature.bytes_per_key ? format_count(*feature.bytes_per_key) : "derived";
}

}  // namespace

std::string align(const TextTable& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += fmt::format("{:{}}", row[column], widths[column] + 2);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string report_backfill(const Summary& summary, std::string_view output, double seconds) {
  std::string text = report_sources(summary.sources);
  for (const auto& view : summary.views) {
    const size_t skipped = view.filtered + view.null_keys + view.duplicates;
    text += fmt::format("Skipped {} in view {}{}{}\n", counted(skipped, "event"), view.view, skipped ? ": " : "",
                        reasons({{view.filtered, "by `where`"},
                                 {view.null_keys, "with a null key"},
                                 {view.duplicates, "with a repeated id"}}));
  }
  for (const auto& join : summary.joins) {
    if (join.null_keys + join.unknown_keys == 0) continue;
    text += fmt::format("Spine rows without events in view {}: {}\n", join.view,
                        reasons({{join.unknown_keys, "with an unknown key"}, {join.null_keys, "with a null key"}}));
  }
  if (summary.reused_features)
    text += fmt::format("Reused {} from the cache\n", counted(summary.reused_features, "feature"));
  if (summary.spilled_bytes) {
    text += fmt::format("Spilled {} MB to disk\n", format_count((summary.spilled_bytes + 999'999) / 1'000'000));
  }
  return text + fmt::format("Wrote {} with {} to {} in {:.2f} s\n", counted(summary.rows, "row"),
                            counted(summary.features, "feature"), output, seconds);
}

std::string report_validation(const Validation& validation) {
  std::string text = report_sources(validation.sources);
  for (const auto& service : validation.services) {
    TextTable table = {{"feature", "type", "bytes per key"}};
    size_t bytes = 0;
    size_t unbounded = 0;
    for (const auto& feature : service.features) {
      table.push_back({feature.name, feature.type, footprint(feature)});
      bytes += feature.bytes_per_key.value_or(0);
      unbounded += !feature.grows_with.empty();
    }
    text += fmt::format("\nService {}: {}, about {} per busy key{}\n{}", service.name,
                        counted(service.features.size(), "feature"), counted(bytes, "byte"),
                        unbounded ? fmt::format(" besides {} unbounded", unbounded) : "", align(table));
  }
  return text;
}

std::string report_compaction(const Compacted& compacted, double seconds) {
  std::string text;
  for (const auto& source : compacted.sources) {
    text += fmt::format("{}; {}reads are exact until {}\n", report_rows(source.rows),
                        source.cutoff ? fmt::format("the cutoff is {}, and ", format_instant(*source.cutoff)) : "",
                        format_instant(source.horizon));
    if (source.left_to_stream) {
      text += fmt::format("Left out {} from the cutoff on, where only ingested ones count\n",
                          counted(source.left_to_stream, "event"));
    }
  }
  for (const auto& view : compacted.views) {
    text += view.is_earlier_version ? fmt::format("Kept {} of an earlier version of view {}; --retire drops it\n",
                                                  counted(view.keys, "key"), view.name)
                                    : fmt::format("Stored {} of view {}\n", counted(view.keys, "key"), view.name);
  }
  for (const std::string& reason : compacted.dropped) text += "Dropped " + reason + '\n';
  return text + fmt::format("Compacted in {:.2f} s\n", seconds);
}

std::string report_materialization(std::span<const Materialized> views) {
  std::string text;
  for (const Materialized& view : views) {
    text += fmt::format("View {}: wrote {} and kept {}, from {}, in {}\n", view.view, counted(view.days_written, "day"),
                        format_count(view.days_kept), counted(view.files_read, "file"), view.folder);
  }
  return text;
}

std::string report_ingested(const Ingested& events, size_t rejected) {
  std::string text = fmt::format("ingested {} events: {} accepted, {} duplicates, {} deferred", events.total(),
                                 events.accepted, events.duplicates, events.deferred);
  if (rejected) text += fmt::format("; {} rejected", rejected);
  if (events.replayed) text += "; replayed, as the idempotency key was used before";
  const std::vector ignored(events.ignored_fields.begin(), events.ignored_fields.end());
  if (!ignored.empty()) text += "; ignored " + list_names(ignored) + ", which the source lacks";
  return text + '\n';
}

std::string report_spine_read(const SpineRead& read, std::string_view output) {
  std::string text;
  for (const auto& [cause, rows] : read.unavailable) {
    text += fmt::format("{} is unavailable in {}: {}\n", cause.first, counted(rows, "row"), cause.second);
  }
  return text + fmt::format("Wrote {} to {}\n", counted(read.rows, "row"), output);
}

}  // namespace tilesaw
