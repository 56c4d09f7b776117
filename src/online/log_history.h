#pragma once

#include "plan/definitions.h"
#include "store/store.h"

namespace tilesaw {

// Makes each source without history read what its log holds now. Returns where each source's log ends.
std::vector<LogPosition> use_logs_as_history(Definitions& definitions, const std::shared_ptr<const Store>& store);

}  // namespace tilesaw
