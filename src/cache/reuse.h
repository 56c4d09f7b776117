#pragma once

#include "base/log.h"
#include "cache/cache.h"
#include "cache/reuse_options.h"
#include "history/inventory.h"

namespace tilesaw {

// `given`, or the default. It need not exist.
Location offline_store(const Definitions& definitions, const std::string& given);

// One job's use of a cache and an offline store.
class Reuse {
 public:
  // The definitions and the progress outlive it. It points their sources at any extracts that they are to read.
  Reuse(Definitions& definitions, const ReuseOptions& options, Cache::Use use, size_t memory_limit, Progress& progress);

  const std::optional<Cache>& cache() const { return cache_; }
  const Location& offline() const { return offline_; }
  bool is_wary() const { return use_ == Cache::Use::kWary || use_ == Cache::Use::kNone; }
  // The offline store, if this source's events are to be read from there.
  std::optional<Location> offline_for(const Source& source) const;

  // Whether anything could be reused for the source. If not, its inventory is not worth taking.
  bool serves(const Source& source) const { return cache_ || offline_for(source); }
  // What is kept has no arrivals, so a backfill that replays them reads history itself.
  bool serves_backfills(const Source& source) const { return serves(source) && !source.definition.arrival; }
  // For all the views that the job has of the source, which outlives this. Later calls give the first one's.
  const Inventory& take_inventory(const Source& source, std::span<const View* const> views,
                                  Inventory::Keeps keeps = Inventory::Keeps::kNeededColumns);
  const Inventory& inventory(const Source& source) const { return inventories_.at(&source); }

 private:
  const Definitions& definitions_;
  Cache::Use use_;
  size_t memory_limit_;
  Progress& progress_;
  std::optional<Cache> cache_;
  Location offline_;
  std::map<const SourceDefinition*, Extract> extracts_;
  std::map<const Source*, Inventory> inventories_;
};

// Runs `job(infer_from_all, use)` as with_inferred_types does. If it throws TryAgain it is run warily, and at last
// without reusing anything, as a file that is still being written requires.
template <class Job>
auto with_fresh_starts(Job job) {
  const auto start = [&](Cache::Use use) {
    return with_inferred_types([&](bool infer_from_all) { return job(infer_from_all, use); });
  };
  for (const Cache::Use use : {Cache::Use::kTrusting, Cache::Use::kWary}) {
    try {
      return start(use);
    } catch (const TryAgain& error) {
      warn(fmt::format("starting again: {}", error.what()));
    }
  }
  return start(Cache::Use::kNone);
}

}  // namespace tilesaw
