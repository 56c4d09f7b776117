#include "explain/explain.h"

#include "explain/explanation_json.h"
#include "explain/from_history.h"
#include "explain/from_store.h"
#include "online/log_history.h"

namespace tilesaw {

Explanation explain(Engine& engine, const Question& question, const RunJob& run) {
  auto [explanation, why_history] = explain_from_store(engine, question);
  if (!run || why_history.empty()) return std::move(explanation);

  Definitions definitions = engine.definitions();
  use_logs_as_history(definitions, engine.store());
  explanation = explain_from_history(std::move(definitions), question, run);
  explanation.why_history = std::move(why_history);
  return std::move(explanation);
}

std::string explain_in_json(Engine& engine, std::string service, std::string_view body, const RunJob& run) {
  return to_json(explain(engine, parse_question(std::move(service), body), run));
}

}  // namespace tilesaw
