#pragma once

#include <CLI/CLI.hpp>

#include "cache/reuse_options.h"
#include "offline/resources.h"
#include "offline/spine.h"
#include "store/store.h"

namespace tilesaw {

enum ExitStatus : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2, kUnavailable = 3 };

// Options that several commands have.
struct Options {
  CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& description);
  void add_threads(CLI::App& command);
  void add_resources(CLI::App& command);
  void add_store(CLI::App& command);
  void add_horizon(CLI::App& command);
  void add_cache(CLI::App& command);
  void add_offline(CLI::App& command);
  // Those two, and --as-materialized.
  void add_reuse(CLI::App& command);
  // Both return --spine. With the second it needs --out.
  CLI::Option& add_spine(CLI::App& command);
  CLI::Option& add_spine_and_output(CLI::App& command);

  // Makes it if need be, and passes on any warning.
  std::shared_ptr<Store> open_store(const Definitions& loaded) const;

  std::string definitions;
  Resources resources;
  std::string store;
  ReuseOptions reuse;
  std::optional<Duration> horizon;
  std::string service;
  SpineOptions spine;
  std::string output;
  std::string compression = "none";

  ExitStatus status = kDone;  // For a command that ends without an error, but not well.
};

// Each adds commands, which run as the arguments are parsed.
void add_offline_commands(CLI::App& app, Options& options);
void add_reuse_commands(CLI::App& app, Options& options);
void add_compact(CLI::App& app, Options& options);
void add_ingest(CLI::App& app, Options& options);
void add_get(CLI::App& app, Options& options);
void add_server_commands(CLI::App& app, Options& options);
void add_sql(CLI::App& app, Options& options);
void add_describe(CLI::App& app, Options& options);
void add_init(CLI::App& app, Options& options);
void add_erase(CLI::App& app, Options& options);
void add_explain(CLI::App& app, Options& options);
void add_check(CLI::App& app, Options& options);

}  // namespace tilesaw
