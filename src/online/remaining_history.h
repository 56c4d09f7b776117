#pragma once

#include "online/erasure.h"
#include "plan/definitions.h"

namespace tilesaw {

// From now on the source is read without the rows of erased keys. To the cache and the offline store it then has no
// files, so nothing that they hold of those rows is used.
void leave_out_erased(Definitions& definitions, size_t source, std::vector<Erasure> erasures);

// The same for all that the store has erased, in each source whose history may have them. A log has them no more.
void leave_out_erased(Definitions& definitions, const Store& store);

}  // namespace tilesaw
