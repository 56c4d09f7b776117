#include "online/erase.h"

#include <ranges>

#include <absl/strings/ascii.h>
#include <arrow/array/array_base.h>

#include "base/names.h"
#include "offline/partitioning.h"
#include "online/compaction.h"
#include "online/log_scrub.h"
#include "online/versions.h"

namespace tilesaw {
namespace {

// By their names in lower case.
using KeyParts = std::map<std::string, Array>;

KeyParts check_keys(const GivenRows& keys) {
  if (keys.schema.empty() || keys.batch.rows == 0) throw DefinitionError("there is no key to erase");
  if (keys.batch.rows > Erased::kMostKeys) throw DataError("up to {} keys are erased at once", Erased::kMostKeys);
  KeyParts parts;
  for (auto column = keys.batch.columns.begin(); const Field& field : keys.schema) {
    if (!parts.try_emplace(absl::AsciiStrToLower(field.name), *column++).second) {
      throw DefinitionError("{} has {} twice", keys.batch.origin.name, quote(field.name));
    }
  }
  const std::vector<Erasure::Hash> hashes = Erasure::hash_keys(keys.batch.columns);
  if (const auto null = std::ranges::find(hashes, Erasure::kNullKey); null != hashes.end()) {
    throw DataError("{}: the key is null", keys.batch.origin.locate(null - hashes.begin()));
  }
  return parts;
}

[[noreturn]] void refuse_names(std::span<const std::string> names, std::span<const View* const> views) {
  std::vector<std::string> known;
  for (const View* view : views) {
    for (const Marked& key : view->definition.keys) {
      if (!find_name(known, key.text)) known.push_back(key.text);
    }
  }
  for (const std::string& name : names) {
    if (!find_name(known, name)) throw DefinitionError("{}", unknown_name("key", name, known));
  }
  throw DefinitionError("no view is keyed by {} together; erase by one name at a time", list_names(names));
}

// Adds the keys as the view has them. Throws DataError if they do not suit its types.
void add_keys(const KeyParts& parts, const Origin& origin, const View& view, Erasure& erasure) {
  const std::vector<Marked>& keys = view.definition.keys;
  std::map<std::string, std::string> selected;
  for (std::string& name : erasure.names) {
    const size_t key = find_name(keys, name, &Marked::text).value();
    selected.merge(view.program.lineage(key).selected);
    name = keys[key].text;
  }
  erasure.derivations.push_back({view.source.definition.name, {selected.begin(), selected.end()}});
  std::vector<Array> converted;
  for (const auto& [name, values] : parts) {
    const Type& type = view.key_types[find_name(keys, name, &Marked::text).value()];
    converted.push_back(type->id() == arrow::Type::NA ? values : origin.blame(name, [&] {
      return convert_given(values, type, Strictness::kIdentity);
    }));
  }
  std::ranges::remove_copy(Erasure::hash_keys(converted), std::back_inserter(erasure.keys), Erasure::kNullKey);
}

template <class Item>
void make_distinct(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

// It covers the keys' events of all times.
Erasure describe(const KeyParts& parts, const Origin& origin, std::span<const View* const> views) {
  Erasure erasure{.names = parts | std::views::keys | std::ranges::to<std::vector>()};
  std::string misfit;
  for (const View* view : views) {
    try {
      if (is_keyed_by(view->definition, erasure.names)) add_keys(parts, origin, *view, erasure);
    } catch (const DataError& error) {
      misfit = error.what();  // Another source may have the key in another type.
    }
  }
  if (erasure.derivations.empty()) refuse_names(erasure.names, views);
  if (erasure.keys.empty()) throw DefinitionError("{}", misfit);
  make_distinct(erasure.derivations);
  make_distinct(erasure.keys);
  return erasure;
}

// One attempt at all but the purge. Events that are ingested once it has begun are new, and stay.
class Eraser {
 public:
  Eraser(const Definitions& definitions, const std::shared_ptr<Store>& store, const CompactOptions& options,
         size_t memory_limit, Progress& progress)
      : store_(ErasableStore::of(*store)),
        memory_limit_(memory_limit),
        progress_(progress),
        compaction_(definitions, store, {.force = options.force, .reuse = options.reuse}, memory_limit, progress),
        definitions_(compaction_.definitions()) {}

  // The store remembers the keys first, so that no compaction brings them back if a later step fails. The logs change
  // last, so that for just a moment they disagree with the tiles.
  Erased run(const KeyParts& parts, const Origin& origin, bool infer_from_all, Cache::Use use,
             const OpenPass& elsewhere) {
    Plan plan(definitions_, infer_from_all);
    const Versions versions(plan, compaction_.previous(), {});
    if (!versions.dropped().empty()) {
      throw DefinitionError("these definitions cannot rebuild {}. Erase with those of the store, or compact first",
                            versions.dropped()[0]);
    }
    std::vector<const View*> views;
    for (size_t index = 0; index < definitions_.sources.size(); ++index) {
      std::ranges::copy(versions.of(index), std::back_inserter(views));
    }
    redo_.erasure = describe(parts, origin, views);
    for (size_t index = 0; index < definitions_.sources.size(); ++index) search_history(plan.source(index));
    remember();

    const bool has_tiles = !compaction_.previous().sources.empty();
    if (has_tiles) compaction_.build(infer_from_all, use, elsewhere, redo_);
    scrub_logs();
    if (!later_events_.empty()) remember();
    if (has_tiles) compaction_.swap_in();
    return result_;
  }

 private:
  void note_event(Erasure::Hash key, Instant time) {
    if (time >= now_) later_events_.push_back(Erasure::hash_event(key, time));
  }

  void search_history(const Source& source) {
    size_t& count = result_.sources.emplace_back(source.definition.name).in_history;
    Instant& newest = redo_.newest_erased.emplace_back(kDistantPast);
    const ErasedRows erased({&redo_.erasure, 1}, definitions_, source.definition.name, source.data.schema());
    if (!source.definition.has_history() || erased.columns().empty()) return;
    std::set<size_t> columns = erased.columns();
    columns.insert(source.time);
    std::mutex mutex;
    progress_.begin("searching history", source.data.estimated_rows());
    source.data.scan({columns.begin(), columns.end()}, choose_batch_rows(source.data, 0, memory_limit_),
                     [&](const Batch& batch, Dataset::Position /*position*/) {
                       const Vector<Instant> times = read_times(source, batch);
                       const auto found = erased.find(batch, times);
                       progress_.done += batch.rows;
                       const std::scoped_lock lock(mutex);
                       count += found.size();
                       for (const auto& [row, key] : found) {
                         newest = std::max(newest, times[row]);
                         note_event(key, times[row]);
                       }
                     });
  }

  void remember() {
    Erasure erasure = redo_.erasure;
    erasure.before = now_;
    erasure.later_events = std::exchange(later_events_, {});
    make_distinct(erasure.later_events);
    erasure.append_to(store_);
  }

  // A source that is gone from the definitions has left its log behind.
  void scrub_logs() {
    for (const Manifest::Source& source : compaction_.previous().sources) {
      if (!find_name(result_.sources, source.name, &Erased::Source::name)) result_.sources.push_back({source.name});
    }
    progress_.begin("rewriting logs", result_.sources.size());
    for (size_t index = 0; Erased::Source& source : result_.sources) {
      const LogPosition end =
          index < definitions_.sources.size() ? compaction_.log_end(index) : store_.read_log(source.name, 0, 0).end;
      scrub_log(store_, definitions_, source.name, end, redo_.erasure, [&](Erasure::Hash key, Instant time) {
        ++source.logged;
        note_event(key, time);
      });
      progress_.done = ++index;
    }
  }

  ErasableStore& store_;
  size_t memory_limit_;
  Progress& progress_;
  Compaction compaction_;
  const Definitions definitions_;
  const Instant now_ = wall_clock();
  Compaction::Redo redo_;
  std::vector<Erasure::Hash> later_events_;  // That the store is yet to remember.
  Erased result_;
};

}  // namespace

Erased erase(const Definitions& definitions, const std::shared_ptr<Store>& store, const GivenRows& keys,
             const CompactOptions& options, size_t memory_limit, Progress& progress, const OpenPass& elsewhere) {
  const KeyParts parts = check_keys(keys);
  Erased erased = with_fresh_starts([&](bool infer_from_all, Cache::Use use) {
    return Eraser(definitions, store, options, memory_limit, progress)
        .run(parts, keys.batch.origin, infer_from_all, use, elsewhere);
  });
  progress.begin("purging", 1);
  ErasableStore::of(*store).purge();
  return erased;
}

}  // namespace tilesaw
