#pragma once

#include "explain/explanation.h"
#include "explain/question.h"
#include "online/engine.h"

namespace tilesaw {

struct StoreExplanation {
  Explanation explanation;
  std::string why_history;  // Why the value is unavailable, if that leaves it to history.
};

StoreExplanation explain_from_store(Engine& engine, const Question& question);

// How a source stands at this time. The epoch's heads must be held.
Explanation::Stored describe_stored(const Epoch& epoch, const OnlineSource& source, Instant at);

}  // namespace tilesaw
