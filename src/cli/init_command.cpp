#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/figures.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "starter/starter.h"
#include "store/descriptor.h"

namespace tilesaw {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsualFile = "features.yaml";

struct InitOptions {
  std::string data;
  std::string out = kUsualFile;
  StarterOptions starter;
};

std::string for_shell(const std::string& path) {
  const std::string argument = path.starts_with('-') ? "./" + path : path;
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || std::string_view("_-./:=").contains(c); };
  return std::ranges::all_of(argument, is_plain) ? argument
                                                 : "'" + absl::StrReplaceAll(argument, {{"'", R"('\'')"}}) + "'";
}

// One that is not there yet, and that the source would not take for more events.
std::string training_set_beside(const std::string& data) {
  for (const char* const stem : {"train", "training_set"}) {
    for (const char* const extension : {".parquet", ".csv"}) {
      const std::string name = std::string(stem) + extension;
      if (!fs::exists(name) && !covers(Location::parse(data), Location::parse(name))) return name;
    }
  }
  return "OUT.jsonl";
}

void write_new_file(const fs::path& file, std::string_view text) {
  const Descriptor out(file, O_WRONLY | O_CREAT | O_EXCL);
  try {
    out.write_all(text);
  } catch (const StoreError&) {
    fs::remove(file);
    throw;
  }
}

void run_init(const Options& options, const InitOptions& own) {
  const bool is_printed = own.out == "-";
  const fs::path file = is_printed ? kUsualFile : own.out;
  if (std::error_code unreadable; !is_printed && fs::exists(fs::symlink_status(file, unreadable))) {
    throw DefinitionError("{} is there already; give another --out, or - for standard output", own.out);
  }
  if (std::error_code unreadable; file.has_parent_path() && !fs::is_directory(file.parent_path(), unreadable)) {
    throw DefinitionError("--out: there is no folder {}", file.parent_path().string());
  }
  Starter starter;
  run_in_terminal(options.resources, [&](size_t /*memory_limit*/, Progress& progress) {
    starter = Starter::make(own.data, file, own.starter, progress);
  });
  is_printed ? fmt::print("{}", starter.yaml) : write_new_file(file, starter.yaml);

  for (const std::string& doubt : starter.doubts) fmt::print(stderr, "Left out a column: {}\n", doubt);
  fmt::print(stderr, "{} {} features{}, and checked them against {} {} rows. Next:\n", is_printed ? "Chose" : "Wrote",
             starter.features, is_printed ? " to save as " + file.string() : " to " + own.out,
             starter.is_checked_whole ? "all" : "the first", format_count(starter.rows_checked));
  fmt::print(stderr, "  tilesaw validate {0}\n  tilesaw backfill {0} --spine {1} --out {2}\n  tilesaw run {0}\n",
             for_shell(file), for_shell(starter.data), training_set_beside(starter.data));
}

}  // namespace

void add_init(CLI::App& app, Options& options) {
  const auto own = std::make_shared<InitOptions>();
  StarterOptions& starter = own->starter;
  CLI::App& command = *app.add_subcommand("init", "Write starter definitions for a file of events");
  command.add_option("FILE", own->data, "Parquet, CSV or JSON lines: a file, a folder or a pattern")->required();
  command.add_option("--out", own->out, "A new file, or - for standard output. Default: features.yaml");
  command.add_option("--timestamp", starter.timestamp, "The column of event times. Default: the likeliest");
  command.add_option("--key", starter.keys, "A column to aggregate by. Repeat it for more views")
      ->allow_extra_args(false);
  command.add_option("--timestamp-unit", starter.time.unit, "Of numeric times. Default: what their size says")
      ->check(CLI::IsMember({"s", "ms", "us", "ns"}));
  command.add_option("--timestamp-format", starter.time.format, "Of times as text, for strptime");
  command.add_option("--decimal-separator", starter.decimal_separator, "For CSV that does not show which it uses")
      ->check(CLI::IsMember({".", ","}));
  command.callback([&options, own] { run_init(options, *own); });
}

}  // namespace tilesaw
