#pragma once

#include "skew/findings.h"
#include "skew/replay.h"

namespace tilesaw {

// Adds to the findings how the vectors differ from their replay, and why they are likely to. `definitions` are the
// plan's, but for the leading edge that the requests chose.
void compare(Plan& plan, const Service& service, const Definitions& definitions, const served::Vectors& vectors,
             const Replay& replay, Findings::Service& findings);

}  // namespace tilesaw
