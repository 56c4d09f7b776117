#include <poll.h>
#include <unistd.h>

#include "cli/options.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "online/engine.h"

namespace tilesaw {
namespace {

constexpr size_t kBlockBytes = size_t{4} << 20;
constexpr size_t kLongestLine = size_t{64} << 20;

struct IngestOptions {
  std::string source;
  std::string file;
  std::string idempotency_key;
};

// Cuts standard input into blocks of whole lines: as many as have come, without waiting for more.
class InputBlocks {
 public:
  // Empty at the end.
  std::string next() {
    for (size_t whole = 0;;) {
      pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
      if (has_ended_) return std::exchange(pending_, {});
      if (whole > 0 && (whole >= kBlockBytes || poll(&input, 1, 0) == 0)) {
        return std::exchange(pending_, pending_.substr(whole)).erase(whole);
      }
      if (pending_.size() > whole + kLongestLine) {
        throw DataError("standard input: a line is over {} MB", kLongestLine >> 20);
      }
      std::array<char, 1 << 16> bytes;
      const ssize_t size = read(STDIN_FILENO, bytes.data(), bytes.size());
      if (size < 0) throw DataError("standard input: {}", std::strerror(errno));
      has_ended_ = size == 0;
      const std::string_view text(bytes.data(), size);
      if (const size_t end = text.rfind('\n'); end != std::string_view::npos) whole = pending_.size() + end + 1;
      pending_ += text;
    }
  }

 private:
  std::string pending_;
  bool has_ended_ = false;
};

// A pipe cannot be sent again, so a wrong line is reported and the others are stored.
class LineIngester {
 public:
  LineIngester(Engine& engine, size_t source) : engine_(engine), source_(source) {}

  const Ingested& totals() const { return totals_; }
  size_t rejected() const { return rejected_; }

  void add(std::string_view lines) {
    const auto ingestion = engine_.begin_ingestion();
    try {
      ingestion->add_json(source_, lines, {.name = "standard input", .first = next_line_});
      totals_ += ingestion->commit()[source_];
    } catch (const Outage&) {
      throw;
    } catch (const DataError& error) {
      const std::string_view inner = lines.substr(0, lines.size() - 1);
      size_t middle = inner.find('\n', inner.size() / 2);
      if (middle == std::string_view::npos) middle = inner.rfind('\n');
      if (middle != std::string_view::npos) {
        add(lines.substr(0, middle + 1));
        return add(lines.substr(middle + 1));
      }
      fmt::print(stderr, "tilesaw: rejected line {}: {}\n", next_line_, error.what());
      ++rejected_;
    }
    next_line_ += static_cast<int64_t>(count_lines(lines));
  }

 private:
  Engine& engine_;
  size_t source_;
  int64_t next_line_ = 1;
  Ingested totals_;
  size_t rejected_ = 0;
};

ExitStatus ingest_standard_input(Engine& engine, size_t source, const std::string& idempotency_key) {
  InputBlocks input;
  std::string block = input.next();
  if (block.starts_with(kByteOrderMark)) block.erase(0, kByteOrderMark.size());
  if (!idempotency_key.empty()) {  // The key stands for all of the input, so that is stored at once.
    const auto ingestion = engine.begin_ingestion(idempotency_key);
    for (int64_t line = 1; !block.empty(); line += static_cast<int64_t>(count_lines(block)), block = input.next()) {
      ingestion->add_json(source, block, {.name = "standard input", .first = line});
    }
    fmt::print(stderr, "{}", report_ingested(ingestion->commit()[source], 0));
    return kDone;
  }
  LineIngester ingester(engine, source);
  do {
    ingester.add(block);
    fmt::print(stderr, "{}", report_ingested(ingester.totals(), ingester.rejected()));
  } while (!(block = input.next()).empty());
  return ingester.rejected() ? kFailed : kDone;
}

ExitStatus run_ingest(const Options& options, const IngestOptions& own) {
  const Definitions definitions = Definitions::load(options.definitions);
  const size_t source = definitions.source_named(own.source);
  Engine engine(definitions, options.open_store(definitions));
  if (own.file == "-") return ingest_standard_input(engine, source, own.idempotency_key);

  // Once the events are stored, a signal must not have us say that they were not.
  std::optional<Ingested> ingested;
  try {
    run_in_terminal(options.resources, [&](size_t /*memory_limit*/, Progress& progress) {
      progress.begin("reading events", 1);
      ingested = with_inferred_types([&](bool infer_from_all) {
        const auto ingestion = engine.begin_ingestion(own.idempotency_key);
        ingestion->add_file(source, Location::parse(own.file), infer_from_all);
        return ingestion->commit()[source];
      });
    });
  } catch (const Cancelled&) {
    if (!ingested) throw;
  }
  fmt::print(stderr, "{}", report_ingested(*ingested, 0));
  return kDone;
}

}  // namespace

void add_ingest(CLI::App& app, Options& options) {
  const auto own = std::make_shared<IngestOptions>();
  CLI::App& command = options.add_command(app, "ingest", "Store events, so that reads count them");
  command.add_option("FILE", own->file, "Parquet, CSV or JSON lines; - is JSON lines on standard input")->required();
  command.add_option("--source", own->source, "Whose events they are")->required();
  options.add_store(command);
  command.add_option("--idempotency-key", own->idempotency_key, "Makes it safe to run the command again");
  options.add_resources(command);
  command.callback([&options, own] { options.status = run_ingest(options, *own); });
}

}  // namespace tilesaw
