#include <chrono>
#include <cstdio>

#include <CLI/CLI.hpp>

#include "base/names.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "offline/backfill.h"

namespace tilesaw {
namespace {

enum ExitStatus : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

struct Options {
  std::string definitions;
  std::string output;
  std::string compression = "none";
  BackfillRequest request;
  Resources resources;
};

void add_job_options(CLI::App& command, Options& options) {
  Resources& resources = options.resources;
  command.add_option("DEFS", options.definitions, "The definitions, in YAML")->required();
  command.add_option("--threads", resources.threads, "Default: every core")
      ->check(CLI::Range(size_t{1}, Resources::kMostThreads));
  command.add_option_function<std::string>(
      "--memory-limit", [&](const std::string& text) { resources.memory_limit = parse_bytes(text); },
      "Such as 2GB. Default: three quarters of the machine's memory");
  command.add_option("--spill-dir", resources.spill_folder, "For what exceeds the limit. Default: $TMPDIR or /var/tmp")
      ->check(CLI::ExistingDirectory);
}

void run_backfill(Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const Definitions definitions = Definitions::load(options.definitions);
  Summary summary;
  run_in_terminal(options.resources, [&](size_t memory_limit, Progress& progress) {
    options.request.memory_limit = memory_limit;
    summary = backfill_to_file(definitions, options.request, Location::parse(options.output),
                               parse_compression(options.compression), progress);
  });
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print(stderr, "{}", report_backfill(summary, options.output, elapsed.count()));
}

void add_backfill(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("backfill", "Make a training set: every spine row, with its features");
  SpineOptions& spine = options.request.spine;
  command.add_option("--spine", spine.path, "The keys and times to compute features for")->required();
  command.add_option("--out", options.output, "A .parquet, .csv, .tsv or .jsonl file")->required();
  command.add_option("--service", options.request.service, "Needed if there are several");
  command.add_option("--spine-timestamp", spine.timestamp, "The spine's time column. Default: the sources'");
  command.add_option("--spine-unit", spine.time.unit, "Of numeric times: s, ms, us or ns");
  command.add_option("--spine-timezone", spine.time.zone, "Of times without a zone");
  command.add_option("--spine-format", spine.time.format, "Of times as text, for strptime");
  command.add_option("--compression", options.compression, "Of Parquet output: none (the default), snappy or zstd");
  add_job_options(command, options);
  command.callback([&] { run_backfill(options); });
}

void add_validate(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("validate", "Check definitions against the data, and list their features");
  add_job_options(command, options);
  command.callback([&] {
    const Definitions definitions = Definitions::load(options.definitions);
    Validation validation;
    run_in_terminal(options.resources,
                    [&](size_t /*memory_limit*/, Progress& progress) { validation = validate(definitions, progress); });
    fmt::print("{}", report_validation(validation));
  });
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Point-in-time-correct windowed features.", "tilesaw");
  app.set_version_flag("--version", "tilesaw " TILESAW_VERSION);
  app.require_subcommand(1);
  add_backfill(app, options);
  add_validate(app, options);
  app.add_subcommand("describe", "List the operations")->callback([] { fmt::print("{}", report_operations()); });
  const std::vector<std::string> commands = {"backfill", "validate", "describe"};
  if (argc < 2) throw DefinitionError("a command is needed\n\n{}", app.help());
  if (argv[1][0] != '-' && !std::ranges::contains(commands, argv[1])) {
    throw DefinitionError("{}", unknown_name("command", argv[1], commands));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  return kDone;
}

int fail(ExitStatus status, const char* message, const char* prefix = "") {
  std::fprintf(stderr, "tilesaw: %s%s\n", prefix, message);
  return status;
}

int run_reporting_errors(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const DefinitionError& error) {
    return fail(kWrongUsage, error.what());
  } catch (const Error& error) {
    return fail(kFailed, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kFailed, "out of memory; set a lower --memory-limit");
  } catch (const std::exception& error) {
    return fail(kFailed, error.what(), "internal fault, please report it: ");
  }
}

}  // namespace
}  // namespace tilesaw

int main(int argc, char** argv) {
  const int status = tilesaw::run_reporting_errors(argc, argv);
  tilesaw::finish_with_s3();
  if (status != 0) tilesaw::die_of_any_signal();
  return status;
}
