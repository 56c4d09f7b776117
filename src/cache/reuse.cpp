#include "cache/reuse.h"

#include <arrow/filesystem/filesystem.h>

#include "base/status.h"

namespace tilesaw {

Location offline_store(const Definitions& definitions, const std::string& given) {
  Location store = Location::parse(given.empty() ? (definitions.base / ".tilesaw" / "offline").string() : given);
  if (store.is_local) store.path = std::filesystem::path(store.path).lexically_normal();
  while (store.path.size() > 1 && store.path.ends_with('/')) store.path.pop_back();
  return store;
}

Reuse::Reuse(Definitions& definitions, const ReuseOptions& options, Cache::Use use, size_t memory_limit,
             Progress& progress)
    : definitions_(definitions),
      use_(use),
      memory_limit_(memory_limit),
      progress_(progress),
      offline_(offline_store(definitions, options.offline)) {
  if (!options.cache.empty() && use != Cache::Use::kNone) cache_.emplace(options.cache, use);
  for (SourceDefinition& source : definitions.sources) {
    if (!options.as_materialized || !Extract::suits(source)) continue;
    if (source.stand_in)
      source.mark.fail("its rows cannot be taken as they were materialized, as keys have been erased");
    source.stand_in = [this, &source](const Schema& /*declared*/) {
      return extracts_.try_emplace(&source, offline_, definitions_, source).first->second.open();
    };
  }
}

// Rows that are not in files must be read anyway, to know whether they have changed.
std::optional<Location> Reuse::offline_for(const Source& source) const {
  if (is_wary()) return std::nullopt;
  if (extracts_.contains(&source.definition)) return offline_;
  if (source.data.files().empty()) return std::nullopt;
  const Location surveys = offline_.at(offline_.path + "/" + Surveys::kFolder);
  return check(surveys.filesystem->GetFileInfo(surveys.path), surveys.name()).IsDirectory() ? std::optional(offline_)
                                                                                            : std::nullopt;
}

const Inventory& Reuse::take_inventory(const Source& source, std::span<const View* const> views,
                                       Inventory::Keeps keeps) {
  if (inventories_.contains(&source)) return inventories_.at(&source);
  if (const auto extract = extracts_.find(&source.definition); extract != extracts_.end()) {
    return inventories_.try_emplace(&source, source, extract->second, memory_limit_, progress_).first->second;
  }
  const bool has_files = !source.data.files().empty();
  Surveys cached;
  if (has_files && cache_) cached.load(Surveys::place(cache_->folder(), definitions_, source));
  Surveys known = cached;
  if (has_files) known.load(Surveys::place(offline_, definitions_, source));

  const Inventory& inventory =
      inventories_.try_emplace(&source, source, views, keeps, known, memory_limit_, progress_).first->second;
  if (has_files && cache_ && use_ != Cache::Use::kLooking && inventory.surveys() != cached) {
    try {
      inventory.surveys().save(Surveys::place(cache_->folder(), definitions_, source));
    } catch (const DataError& error) {
      throw TryAgain("{}", error.what());
    }
  }
  return inventory;
}

}  // namespace tilesaw
