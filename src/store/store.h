#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/shelf.h"
#include "time/instant.h"
#include "value/hash.h"

namespace tilesaw {

// The store cannot be read or written. The request was not at fault, and may be tried again.
class StoreError : public DataError {
  using DataError::DataError;
};

struct Key {
  static Key of(Bytes bytes) { return {.bytes = bytes, .hash = stable_hash(bytes)}; }

  Bytes bytes;
  uint64_t hash = 0;
};

// What one compaction stored: numbered tables of a record for each key, and a manifest. It never changes, and stays
// readable after another has replaced it. Thread-safe.
class Generation {
 public:
  virtual ~Generation() = default;

  // From 1 up.
  virtual uint64_t number() const = 0;
  virtual Bytes manifest() const = 0;
  // An unknown key's record is empty. The records last as long as the generation.
  virtual void read(size_t table, std::span<const Key> keys, std::span<Bytes> records) const = 0;
};

// A batch's place in its source's log, from 0 up.
using LogPosition = uint64_t;

// A generation in the making. Dropping it, or a crash, leaves the store as it was.
class BulkLoad {
 public:
  // What a generation makes needless.
  struct Trim {
    std::string source;
    LogPosition entries_before = 0;
    Instant claims_before = kDistantPast;
  };

  virtual ~BulkLoad() = default;

  // That of the generation that it will replace, even if the tables of that are damaged. Empty if there is none.
  virtual Bytes previous_manifest() const = 0;

  // Thread-safe. Each key comes once in a table.
  virtual void put(size_t table, std::span<const Key> keys, std::span<const Bytes> records) = 0;
  // Replaces the current generation and trims the logs, as one durable step.
  virtual void swap_in(Bytes manifest, std::span<const Trim> trims) = 0;
};

// Events to append to the logs: all of them or none.
struct Write {
  static constexpr Duration kReplayableFor = 24 * kHour;

  // A row's hold on an identity. A later row that claims it is a duplicate if its contents agree, and else a conflict.
  struct Claim {
    Instant time;
    uint64_t identity;
    uint64_t contents;
    Row row;
  };
  struct Entry {
    std::string source;
    Parcel bytes;
    size_t size = 0;
    size_t rows = 0;
    Vector<Claim> claims;  // Those of a row are together. Fastest by time.
  };

  std::vector<Entry> entries;
  // If there is a key, a write that repeats it stores nothing and gets the first one's receipt.
  std::string idempotency_key;
  // What the receipt is to say, given each entry's duplicate rows.
  std::function<std::string(std::span<const std::vector<Row>>)> summarize;
};

struct Receipt {
  struct Place {
    size_t entry;
    Row row;
  };

  bool is_replay = false;
  std::string summary;            // The first write's.
  std::optional<Place> conflict;  // If so, nothing was stored.
};

struct LogSlice {
  struct Entry {
    Vector<char> bytes;
    std::vector<Row> duplicates;  // Rows to pass over.
  };

  // The extent of the whole log.
  LogPosition first = 0;
  LogPosition end = 0;
  std::vector<Entry> entries;
};

// Holds bytes, and knows nothing of what they mean. Thread-safe, and shared between processes. Throws StoreError.
class Store {
 public:
  struct Status {
    uint64_t revision = 0;
    uint64_t foreign_revision = 0;  // All changes since are appends through this object.
    uint64_t generation = 0;        // Zero before the first.
  };

  virtual ~Store() = default;

  // Changes with every write and swap. Cheap enough to ask before each read.
  virtual uint64_t revision() const = 0;
  virtual Status status() const = 0;

  // Null before the first.
  virtual std::shared_ptr<const Generation> generation() const = 0;
  // Waits until no other load is under way.
  virtual std::unique_ptr<BulkLoad> begin_load(size_t tables) = 0;

  // Returns once the write is durable.
  virtual Receipt append(const Write& write) = 0;
  // As many entries from `from` up to `to` as are convenient: at least one if there are any, and none if `from` has
  // been trimmed.
  virtual LogSlice read_log(std::string_view source, LogPosition from, LogPosition to) const = 0;
};

// `address` is a folder, which is made if need be.
std::shared_ptr<Store> open_store(const std::string& address);
// Throws StoreError if there is none.
std::shared_ptr<Store> open_existing_store(const std::string& address);
bool store_exists(const std::string& address);

}  // namespace tilesaw
