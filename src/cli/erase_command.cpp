#include <numeric>

#include <arrow/array/builder_binary.h>
#include <arrow/table.h>

#include "base/figures.h"
#include "base/names.h"
#include "base/status.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "online/engine.h"
#include "online/erase.h"
#include "read/table_reader.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

constexpr std::string_view kElsewhere =
    R"(The store remembers a hash of each key, and compactions leave its earlier events out. Copies may remain in:
  history                  delete the rows from its files or tables
  .tilesaw/offline         once history is clean, delete the folder; `materialize` makes it again
  a --cache folder         delete it
  topics and dead letters  delete the records, or let them expire
  published values         delete the key where `publish` writes
  files of `serve --log`   delete the rows, as from training sets and the reports of `check`
  backups of the store     let them expire; on Redis, run BGREWRITEAOF and BGSAVE
)";

struct EraseOptions {
  std::vector<std::string> keys;
  std::string file;
  CompactOptions compaction;
};

// Each name's values are a column, in which a single one stands for every row.
GivenRows parse_keys(std::span<const std::string> arguments) {
  std::vector<std::pair<std::string, std::vector<std::string>>> columns;
  size_t rows = 0;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) throw DefinitionError("{} is not NAME=VALUE", quote(argument));
    const std::string name = argument.substr(0, equals);
    const auto known = find_name(columns, name, [](const auto& column) { return column.first; });
    auto& values = known ? columns[*known].second : columns.emplace_back(name, 0).second;
    values.push_back(argument.substr(equals + 1));
    rows = std::max(rows, values.size());
  }
  GivenRows keys{.batch = {.rows = rows, .origin = {.name = "the command line"}}};
  for (auto& [name, values] : columns) {
    if (values.size() == 1) values.resize(rows, std::string(values[0]));
    if (values.size() != rows) throw DefinitionError("give {} once, or for each of the {} keys", quote(name), rows);
    arrow::StringBuilder text;
    check(text.AppendValues(values));
    keys.add(name, check(text.Finish()));
  }
  return keys;
}

GivenRows read_keys(const std::string& path) {
  const Dataset data = Dataset::open(Location::parse(path), {.kept_text = KeptText::kAll, .infer_from_all = true});
  std::vector<size_t> columns(data.schema().size());
  std::ranges::iota(columns, 0);
  std::mutex mutex;
  std::map<Dataset::Position, Batch> batches;
  size_t rows = 0;
  data.scan(columns, Erased::kMostKeys, [&](const Batch& batch, Dataset::Position position) {
    const std::scoped_lock lock(mutex);
    batches[position] = batch;
    rows += batch.rows;
    if (rows > Erased::kMostKeys) throw DataError("{}: up to {} keys are erased at once", path, Erased::kMostKeys);
  });
  GivenRows keys{.batch = {.rows = rows, .origin = {.name = path}}};
  for (const size_t column : columns) {
    const Field& field = data.schema()[column];
    std::vector<Array> chunks;
    for (const auto& [position, batch] : batches) chunks.push_back(to_plain(batch.columns[column]));
    keys.add(field.name, contiguous(arrow::ChunkedArray(chunks, plain_type(field.type))));
  }
  return keys;
}

void run_erase(const Options& options, EraseOptions own) {
  const Definitions definitions = Definitions::load(options.definitions);
  if (own.keys.empty() && own.file.empty()) throw DefinitionError("give a key, such as user_id=42, or --from FILE");
  const auto store = open_existing_store(store_address(definitions, options.store));
  own.compaction.reuse = options.reuse;
  Erased erased;
  run_in_terminal(options.resources, [&](size_t memory_limit, Progress& progress) {
    const GivenRows keys = own.file.empty() ? parse_keys(own.keys) : read_keys(own.file);
    erased = erase(definitions, store, keys, own.compaction, memory_limit, progress);
  });
  for (const auto& [name, logged, in_history] : erased.sources) {
    fmt::print(stderr, "Source {}: erased {} of its logged events; history still has {}\n", name, format_count(logged),
               format_count(in_history));
  }
  fmt::print(stderr, "{}", kElsewhere);
}

}  // namespace

void add_erase(CLI::App& app, Options& options) {
  const auto own = std::make_shared<EraseOptions>();
  CLI::App& command = options.add_command(app, "erase", "Remove keys and their events from the store");
  CLI::Option* const keys = command.add_option("KEYS", own->keys, "Such as user_id=42. Repeat the name for more keys");
  command.add_option("--from", own->file, "A file with a row for each key, and a column for each name")->excludes(keys);
  options.add_store(command);
  command.add_flag("--force", own->compaction.force, "Accept a history that lacks events which were ingested");
  options.add_cache(command);
  options.add_offline(command);
  options.add_resources(command);
  command.callback([&options, own] { run_erase(options, *own); });
}

}  // namespace tilesaw
