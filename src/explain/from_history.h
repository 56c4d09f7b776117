#pragma once

#include "explain/explanation.h"
#include "explain/question.h"

namespace tilesaw {

// The value that a backfill gives, and history's events in each window.
Explanation explain_from_history(Definitions definitions, const Question& question, const RunJob& run);

}  // namespace tilesaw
