#include <csignal>
#include <cstdio>

#include "base/names.h"
#include "cli/options.h"
#include "cli/terminal.h"

namespace tilesaw {
namespace {

// A message about a mistyped command may quote a URL.
std::string without_secrets(std::string_view message) {
  return fmt::format("{}://...; see --help", message.substr(0, message.find("://")));
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Point-in-time-correct windowed features.", "tilesaw");
  app.set_version_flag("--version", "tilesaw " TILESAW_VERSION);
  app.require_subcommand(1);
  for (const auto add : {add_init, add_offline_commands, add_reuse_commands, add_compact, add_ingest, add_get,
                         add_explain, add_server_commands, add_check, add_erase, add_sql, add_describe}) {
    add(app, options);
  }
  std::vector<std::string> commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) commands.push_back(command->get_name());
  if (argc < 2) throw DefinitionError("a command is needed\n\n{}", app.help());
  if (argv[1][0] != '-' && !std::ranges::contains(commands, argv[1])) {
    throw DefinitionError("{}", unknown_name("command", argv[1], commands));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (std::string_view(error.what()).contains("://")) throw DefinitionError("{}", without_secrets(error.what()));
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  return options.status;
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
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and is reported.
  const int status = tilesaw::run_reporting_errors(argc, argv);
  tilesaw::finish_with_s3();
  if (status != 0) tilesaw::die_of_any_signal();
  return status;
}
