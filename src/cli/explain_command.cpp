#include "base/printable.h"
#include "cli/explanation_text.h"
#include "cli/options.h"
#include "cli/read_options.h"
#include "cli/terminal.h"
#include "explain/explain.h"
#include "explain/explanation_json.h"
#include "explain/from_history.h"
#include "explain/wording.h"
#include "store/embedded_store.h"

namespace tilesaw {
namespace {

struct ExplainOptions {
  ReadOptions read;
  std::string feature;
  size_t limit = Question::kUsualLimit;
  bool forces_history = false;
  bool prints_json = false;
};

Explanation find_explanation(const Options& options, const ExplainOptions& own) {
  const Definitions definitions = Definitions::load(options.definitions);
  const Question question{.service = options.service,
                          .feature = own.feature,
                          .inputs = std::bind_front(&ReadOptions::parse_inputs, &own.read),
                          .when = own.read.when,
                          .limit = own.limit};
  const RunJob run = std::bind_front(run_in_terminal, options.resources);
  const std::string address = store_address(definitions, options.store);
  if (own.forces_history || (options.store.empty() && !is_embedded_store(address))) {
    Explanation explanation = explain_from_history(with_logs_as_history(definitions, options.store), question, run);
    if (!own.forces_history) explanation.why_history = "there is no store";
    return explanation;
  }
  Engine engine(definitions, open_existing_store(address), {.keeps_events = true, .reads_once = true});
  return explain(engine, question, run);
}

// Messages quote users' text too.
ExitStatus print_explanation(const Options& options, const ExplainOptions& own) try {
  const Explanation explanation = find_explanation(options, own);
  fmt::print("{}", own.prints_json ? to_json(explanation) + '\n' : to_text(explanation));
  return explanation.features[0].value.unavailable.empty() ? kDone : kUnavailable;
} catch (const DefinitionError& error) {
  throw DefinitionError("{}", printable(error.what()));
} catch (const Error& error) {
  throw Error("{}", printable(error.what()));
}

}  // namespace

void add_explain(CLI::App& app, Options& options) {
  const auto own = std::make_shared<ExplainOptions>();
  CLI::App& command = options.add_command(app, "explain", "Show the window, tiles and events behind one value");
  own->read.add_to(command);
  command.add_option("--feature", own->feature, "Such as spend__amount_average_7d")->required();
  command.add_option("--service", options.service, "Needed if there are several");
  options.add_store(command);
  command.add_flag("--history", own->forces_history, "Explain a backfill's value, even if the store has one");
  command.add_option("--limit", own->limit, "How many tiles to list for each window, and how many events")
      ->capture_default_str()
      ->check(CLI::Range(size_t{0}, Question::kLargestLimit));
  command.add_flag("--json", own->prints_json, "Print JSON in place of text");
  options.add_resources(command);
  command.callback([&options, own] { options.status = print_explanation(options, *own); });
}

}  // namespace tilesaw
