#include "base/printable.h"
#include "cli/options.h"
#include "cli/read_options.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "explain/wording.h"
#include "online/spine_read.h"
#include "text/json_writer.h"

namespace tilesaw {
namespace {

// Without a store, a source that is all in its log would seem to have no events.
std::shared_ptr<Store> open_for_reading(const Definitions& definitions, const Options& options) {
  const std::string address = store_address(definitions, options.store);
  return std::ranges::all_of(definitions.sources, &SourceDefinition::has_history) ? open_store(address)
                                                                                  : open_existing_store(address);
}

ExitStatus get_one(const Options& options, const ReadOptions& own) {
  const Definitions definitions = Definitions::load(options.definitions);
  Engine engine(definitions, open_for_reading(definitions, options), {.keeps_events = true, .reads_once = true});
  const auto inputs = [&](const ServiceReader& reader) {
    try {
      GivenRows given = own.parse_inputs(reader);
      reader.prepare(given);
      return given;
    } catch (const DataError& error) {
      throw DefinitionError("{}", error.what());
    }
  };
  Engine::Reply reply = engine.read(options.service, inputs, own.when);
  Answer& answer = reply.answer;
  ByteBuffer text;
  JsonWriter json(text);
  json.object([&] {
    for (size_t index = 0; const Field& feature : *answer.schema) {
      json.key(feature.name).value(answer.take_as_json(index++), 0);
    }
  });
  fmt::print("{}\n", printable(text.view()));
  for (const Answer::Unavailable& entry : answer.unavailable) {
    fmt::print(stderr, "{} is unavailable: {}\n", (*answer.schema)[entry.feature].name, answer.reasons[entry.reason]);
  }
  return answer.unavailable.empty() ? kDone : kUnavailable;
}

ExitStatus get_spine(const Options& options, const ReadOptions& own) {
  const Definitions definitions = Definitions::load(options.definitions);
  const SpineOutput output(options.output, options.compression);
  const auto store = open_for_reading(definitions, options);
  SpineRead read;
  run_in_terminal(options.resources, [&](size_t memory_limit, Progress& progress) {
    read =
        read_spine(definitions, store, options.service, options.spine, own.when.edge, output, memory_limit, progress);
  });
  fmt::print(stderr, "{}", report_spine_read(read, options.output));
  return read.unavailable.empty() ? kDone : kUnavailable;
}

}  // namespace

void add_get(CLI::App& app, Options& options) {
  const auto own = std::make_shared<ReadOptions>();
  CLI::App& command = options.add_command(app, "get", "Read features from the store");
  const auto [inputs, at] = own->add_to(command);
  options.add_store(command);
  options.add_spine_and_output(command).excludes(inputs)->excludes(at);
  command.callback([&options, own] {
    options.status = options.spine.path.empty() ? get_one(options, *own) : get_spine(options, *own);
  });
}

}  // namespace tilesaw
