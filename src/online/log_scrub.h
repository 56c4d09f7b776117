#pragma once

#include "online/erased_rows.h"
#include "store/erasable_store.h"

namespace tilesaw {

// Rewrites a source's log, up to `end`, without the rows of the erasure's keys. Each entry keeps its position, even if
// no row is left. `visit` is given the key and the time of each event that goes.
void scrub_log(ErasableStore& store, const Definitions& definitions, const std::string& source, LogPosition end,
               const Erasure& erasure, const std::function<void(Erasure::Hash, Instant)>& visit);

}  // namespace tilesaw
