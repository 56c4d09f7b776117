#pragma once

#include "explain/explanation.h"
#include "explain/question.h"
#include "online/engine.h"

namespace tilesaw {

// The value that a read gives, and the tiles and events that it merges. For a time before the cutoff, or a feature that
// is not compacted, history answers instead if there is a way to run that job.
Explanation explain(Engine& engine, const Question& question, const RunJob& run = nullptr);

// The same, from the body of POST /v1/explain to its answer.
std::string explain_in_json(Engine& engine, std::string service, std::string_view body, const RunJob& run = nullptr);

}  // namespace tilesaw
