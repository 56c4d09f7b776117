#include "base/figures.h"
#include "base/printable.h"
#include "cli/options.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "files/whole_file.h"
#include "online/engine.h"
#include "skew/check.h"
#include "skew/reports.h"

namespace tilesaw {
namespace {

constexpr size_t kMostFeaturesWithExamples = 10;

struct CheckOptions {
  CheckRequest request;
  std::string report;
  bool as_json = false;
};

std::string shortened(std::string_view json) {
  constexpr size_t kLongest = 120;
  if (json.size() <= kLongest) return printable(json);
  size_t end = kLongest;
  while ((json[end] & 0xC0) == 0x80) --end;  // Not within a character.
  return printable(json.substr(0, end)) + "...";
}

std::string list_examples(const Findings::Service& service) {
  std::string text;
  for (size_t listed = 0; const Findings::Feature& feature : service.features) {
    if (feature.examples.empty() || listed++ >= kMostFeaturesWithExamples) continue;
    text += fmt::format("\n{}\n", feature.name);
    for (const Findings::Example& example : feature.examples) {
      text += fmt::format("  {} at {}: served {}, backfilled {} ({})\n", shortened(example.inputs),
                          format_instant(example.at), shortened(example.served), shortened(example.backfilled),
                          Findings::kCauses[example.cause]);
    }
  }
  return text;
}

std::string describe(const std::string& name, const Findings::Service& service) {
  TextTable table = {{"feature", "compared", "left out", "mismatches", "likely cause", "off in a plain backfill"}};
  for (const Findings::Feature& feature : service.features) {
    const auto with_share = [&](size_t count) {
      return count ? fmt::format("{} ({})", format_count(count), format_share(feature.share(count))) : "0";
    };
    const std::string error =
        feature.plain_numbers ? fmt::format(", by {:.4g} on average", feature.plain_mean_error()) : "";
    table.push_back({feature.name, format_count(feature.compared),
                     format_count(feature.unavailable + feature.approximate), with_share(feature.mismatches()),
                     feature.causes(), with_share(feature.plain_differences) + error});
  }
  return fmt::format("Service {}: {} vectors, {} with a mismatch. A plain backfill would have {} off.\n{}{}\n", name,
                     format_count(service.total.vectors), format_count(service.total.mismatched),
                     format_count(service.total.plain_differs), align(table), list_examples(service));
}

ExitStatus run_check(const Options& options, CheckOptions own) {
  const Definitions definitions = Definitions::load(options.definitions);
  const std::shared_ptr<Store> store = open_existing_store(store_address(definitions, options.store));
  const Location report =
      report_place(own.report.empty() ? (definitions.base / ".tilesaw" / "check.html").string() : own.report);
  Findings findings;
  run_in_terminal(options.resources, [&](size_t memory_limit, Progress& progress) {
    own.request.memory_limit = memory_limit;
    findings = check_served(definitions, *store, own.request, progress);
  });
  if (own.as_json) {
    fmt::print("{}\n", printable(findings_as_json(findings)));
  } else {
    for (const auto& [name, service] : findings.services) fmt::print("{}", describe(name, service));
    for (const std::string& note : findings.notes) fmt::print("{}\n", note);
    fmt::print("{}\n", findings.verdict());
  }
  std::fflush(stdout);
  write_whole_file(report, findings_as_html(findings));
  fmt::print(stderr, "Wrote the report to {}\n", report.name());
  return findings.passes() ? kDone : kFailed;
}

}  // namespace

void add_check(CLI::App& app, Options& options) {
  const auto own = std::make_shared<CheckOptions>();
  CheckRequest& request = own->request;
  CLI::App& command =
      options.add_command(app, "check", "Compare served vectors with a backfill of their keys and times");
  command.add_option("--log", request.log, "What `serve --log` wrote. Default: .tilesaw/served beside the definitions");
  command.add_option("--service", request.service, "Default: all");
  command.add_option_function<std::string>(
      "--since", [&request](const std::string& text) { request.since = parse_instant_or_age(text, "--since"); },
      "Only what was served from this time on, or in this last span, such as 1d");
  command.add_option_function<std::string>(
      "--until", [&request](const std::string& text) { request.until = parse_instant_or_age(text, "--until"); },
      "Only what was served before this");
  command.add_option_function<std::string>(
      "--threshold", [&request](const std::string& text) { request.threshold = parse_share(text, "--threshold"); },
      "The share of a feature's values that may mismatch, such as 0.1%. Default: 0");
  command.add_option("--report", own->report, "An HTML file. Default: .tilesaw/check.html beside the definitions");
  command.add_flag("--json", own->as_json, "Print the findings as JSON");
  options.add_store(command);
  options.add_resources(command);
  command.callback([&options, own] { options.status = run_check(options, *own); });
}

}  // namespace tilesaw
