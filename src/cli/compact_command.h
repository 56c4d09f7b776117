#pragma once

#include "offline/resources.h"
#include "online/compact.h"

namespace tilesaw {

// Compacts with a progress bar, and prints what was done.
void compact_in_terminal(const Definitions& definitions, const std::shared_ptr<Store>& store,
                         const CompactOptions& options, const Resources& resources);

}  // namespace tilesaw
