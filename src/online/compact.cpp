#include "online/compact.h"

#include "online/compaction.h"

namespace tilesaw {

Compacted compact(const Definitions& definitions, const std::shared_ptr<Store>& store, const CompactOptions& options,
                  size_t memory_limit, Progress& progress, const OpenPass& elsewhere) {
  return with_fresh_starts([&](bool infer_from_all, Cache::Use use) {
    Compaction compaction(definitions, store, options, memory_limit, progress);
    Compacted compacted = compaction.build(infer_from_all, use, elsewhere);
    compaction.swap_in();
    return compacted;
  });
}

}  // namespace tilesaw
