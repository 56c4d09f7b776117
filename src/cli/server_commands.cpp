#include <thread>

#include "base/figures.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/ticker.h"
#include "cli/compact_command.h"
#include "cli/options.h"
#include "cli/streaming.h"
#include "cli/terminal.h"
#include "online/schedule.h"
#include "server/api.h"
#include "server/http_server.h"
#include "skew/serving_log.h"

namespace tilesaw {
namespace {

constexpr auto kTick = std::chrono::milliseconds(20);
constexpr Duration kWarmingPause = 10 * kMillisecond;

struct ServerOptions {
  HttpServer::Options http{.threads = thread_count()};
  std::optional<Cron> cron;
  CompactOptions first_compaction;
  StreamOptions streams;
  std::optional<std::string> log;
  std::optional<double> log_share;
};

// A compaction can do without it.
bool try_to_materialize(const Definitions& definitions, const ReuseOptions& reuse, const Resources& resources) {
  try {
    materialize_in_terminal(definitions, reuse, resources);
    return true;
  } catch (const Error& error) {
    if (was_signalled()) throw;
    fmt::print(stderr, "tilesaw: the offline store was not brought up to date: {}\n", error.what());
    return false;
  }
}

void compact_again(const std::function<void()>& compact, CompactionSchedule& schedule) {
  try {
    compact();
  } catch (const std::exception& error) {
    if (!was_signalled()) {
      fmt::print(stderr, "tilesaw: the compaction failed, and the last one serves on: {}\n", error.what());
    }
    schedule.retry_soon(wall_clock());
  }
}

HttpServer::Options guarded(HttpServer::Options options, const Access& access) {
  options.may_leave_loopback = access.has_read_keys();
  return options;
}

void start(HttpServer& server) {
  server.start();
  fmt::print(stderr, "listening on {}\n", server.url());
}

void stream(const Options& options, const StreamOptions& own, const std::string& address) {
  const Definitions definitions = Definitions::load(options.definitions);
  if (own.publish.empty() &&
      std::ranges::none_of(definitions.sources, [](const auto& source) { return source.stream.has_value(); })) {
    throw DefinitionError("no source has a `stream`");
  }
  const Access access = Access::from_environment();
  Engine engine(definitions, options.open_store(definitions));
  Api api(engine, access, Api::Role::kWorker);
  std::optional<HttpServer> server;
  if (!address.empty()) server.emplace(guarded({.address = address}, access), api);
  catch_signals();
  Streaming streaming(engine, api.metrics(), own);
  if (server) start(*server);
  while (!was_signalled() && !streaming.has_ended()) std::this_thread::sleep_for(kTick);
  streaming.finish();
  if (was_signalled() && own.following.ends_when_caught_up) throw Cancelled();
}

void serve(const Options& options, const ServerOptions& own, bool compacts) {
  const Definitions definitions = Definitions::load(options.definitions);
  const Access access = Access::from_environment();
  Engine engine(definitions, options.open_store(definitions), {}, true);
  std::optional<ServingLog> log;
  if (own.log) {
    log.emplace(served::folder(definitions, *own.log), own.log_share);
    engine.observe_reads(
        [&log = *log](const Engine::Reply& reply, const Epoch::When& when) { log.offer(reply, when.edge); });
  }
  Api api(engine, access, Api::Role::kServer);
  HttpServer server(guarded(own.http, access), api);

  CompactionSchedule schedule(definitions, own.cron, options.horizon);
  CompactOptions next = own.first_compaction;
  const auto compact = [&] {
    schedule.begin(wall_clock());
    next.horizon = options.horizon;
    next.reuse = options.reuse;
    next.reuse.as_materialized = try_to_materialize(definitions, options.reuse, options.resources);
    compact_in_terminal(definitions, engine.store(), next, options.resources);
    next = {.may_drop_versions = false};
  };
  if (compacts) engine.store()->status().generation ? compact_again(compact, schedule) : compact();
  if (was_signalled()) return;
  engine.refresh();
  // Follows what others write, so that reads seldom have to.
  const Ticker warmer(kWarmingPause, [&] { engine.refresh(); }, warn);
  catch_signals();
  std::optional<Streaming> streaming;
  if (compacts) streaming.emplace(engine, api.metrics(), own.streams);
  start(server);
  for (; !was_signalled(); std::this_thread::sleep_for(kTick)) {
    if (!streaming) continue;
    streaming->has_ended();
    if (schedule.is_due(wall_clock())) compact_again(compact, schedule);
  }
  if (streaming) streaming->finish();
}

void add_log(CLI::App& command, ServerOptions& own) {
  CLI::Option* const log = command.add_option_function<std::string>(
      "--log", [&own](const std::string& text) { own.log = text; },
      "Sample served vectors into this folder, for `check`. Default: .tilesaw/served beside the definitions");
  log->expected(0, 1);
  command
      .add_option_function<std::string>(
          "--log-sample", [&own](const std::string& text) { own.log_share = parse_share(text, "--log-sample"); },
          "The share of requests to log, such as 1%. Default: all, up to about 100 vectors a second")
      ->needs(log);
}

void add_stream(CLI::App& app, Options& options) {
  const auto own = std::make_shared<std::pair<StreamOptions, std::string>>();
  CLI::App& command =
      options.add_command(app, "stream", "Follow the sources' Kafka and Kinesis streams into the store");
  options.add_store(command);
  own->first.add_to(command);
  command.add_flag("--until-caught-up", own->first.following.ends_when_caught_up,
                   "End once the store has what the streams held");
  command.add_option("--listen", own->second, "HOST:PORT for /metrics and /healthz");
  command.callback([&options, own] { stream(options, own->first, own->second); });
}

}  // namespace

void add_server_commands(CLI::App& app, Options& options) {
  add_stream(app, options);
  const auto own = std::make_shared<ServerOptions>();
  CLI::App& serve_only = options.add_command(app, "serve", "Serve features and take events over HTTP");
  CLI::App& run = options.add_command(app, "run", "Compact, stream, serve, and compact again when history changes");
  for (CLI::App* command : {&serve_only, &run}) {
    options.add_store(*command);
    command->add_option("--listen", own->http.address, "HOST:PORT")->capture_default_str();
    command->add_option("--serve-threads", own->http.threads, "Default: every core")
        ->check(CLI::Range(size_t{1}, Resources::kMostThreads));
    command->add_option("--max-connections", own->http.most_connections)
        ->capture_default_str()
        ->check(CLI::Range(1, 1'000'000));
    command->add_option_function<std::string>(
        "--client-timeout",
        [own](const std::string& text) {
          own->http.client_timeout = std::min(kDay, parse_span(text, "--client-timeout"));
        },
        "For sending a request or taking its answer. Default: 30s");
    add_log(*command, *own);
    command->callback([&options, own, compacts = command == &run] { serve(options, *own, compacts); });
  }
  run.add_option_function<std::string>(
      "--compact-at", [own](const std::string& text) { Mark{"--compact-at"}.blame([&] { own->cron.emplace(text); }); },
      "A cron schedule in UTC, such as '30 2 * * *'");
  own->streams.add_to(run);
  options.add_horizon(run);
  add_retire(run, own->first_compaction);
  options.add_cache(run);
  options.add_offline(run);
  options.add_resources(run);
}

}  // namespace tilesaw
