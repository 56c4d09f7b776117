#pragma once

#include "online/compact.h"
#include "online/erasure.h"

namespace tilesaw {

class Versions;

// One attempt at a new generation. It keeps other compactions out for as long as it lives.
class Compaction {
 public:
  // Asks for the current generation once more, with its cutoffs, horizons and edges, but without some keys.
  struct Redo {
    Erasure erasure;
    std::vector<Instant> newest_erased;  // In each source's history.
  };

  Compaction(Definitions definitions, const std::shared_ptr<Store>& store, CompactOptions options, size_t memory_limit,
             Progress& progress);

  // In them the logs stand in for history, as far as they went when this began.
  const Definitions& definitions() const { return definitions_; }
  LogPosition log_end(size_t source) const { return log_ends_[source]; }
  const Manifest& previous() const { return previous_; }

  // Call it once. The store is as it was until `swap_in`.
  Compacted build(bool infer_from_all, Cache::Use use, const OpenPass& elsewhere, std::optional<Redo> redo = {});
  void swap_in();

 private:
  Seam seam_of(const Source& source, size_t index) const;
  void add_source(const Source& source, size_t index, const Versions& versions, HistoryPass& pass);

  Definitions definitions_;
  const Store& store_;
  CompactOptions options_;
  size_t memory_limit_;
  Progress& progress_;
  std::unique_ptr<BulkLoad> load_;  // It comes before all that is read.
  Manifest previous_;
  std::vector<LogPosition> log_ends_;
  std::optional<Redo> redo_;
  Manifest manifest_;
  std::vector<BulkLoad::Trim> trims_;
  Compacted result_;
};

}  // namespace tilesaw
