#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <shared_mutex>

#include "value/word.h"

struct MDB_cursor;
struct MDB_env;
struct MDB_txn;

namespace tilesaw::lmdb {

// Bytes that it returns last until the transaction writes or ends.
class Transaction {
 public:
  std::optional<Bytes> get(Bytes key) const;
  // Returns room for the value, for the caller to fill.
  char* put(Bytes key, size_t size);
  void put(Bytes key, Bytes value);
  // Leaves a value that is there already, and returns it.
  std::optional<Bytes> put_if_absent(Bytes key, Bytes value);
  void erase(Bytes key);
  // The least key that is not before this one.
  std::optional<Bytes> seek(Bytes key) const;
  // Erases the keys from `from` up to `to`.
  void erase_range(Bytes from, Bytes to);

  // That of the last commit that a reader sees, or the one that a writer will make.
  uint64_t revision() const;
  // How often the file has been wiped. The count is kept under the key "p".
  uint64_t wipes() const;

 private:
  friend class Database;
  Transaction(MDB_env* environment, bool writes);
  void commit();

  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> handle_;
  unsigned table_ = 0;
  MDB_cursor* cursor_ = nullptr;  // Only writers have one. It keeps neighbouring writes from searching the tree.
};

// An ordered map of bytes in one file, which grows as needed. Thread-safe. Throws StoreError.
class Database {
 public:
  // LMDB's locks allow a process to open a file only once, so this gives the one that is open, if any.
  static std::shared_ptr<Database> open(const std::filesystem::path& file);

  // `body` may be run again from the start. A write is durable on return, and is undone if `body` returns false.
  void read(const std::function<void(const Transaction&)>& body) const;
  void write(const std::function<bool(Transaction&)>& body);
  // Leaves no trace in the file of what has been erased or replaced. Writers wait meanwhile.
  void wipe_unused();

 private:
  explicit Database(const std::filesystem::path& file);
  void connect();
  void with_room(const std::function<void()>& attempt) const;

  std::string name_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  std::optional<uint64_t> wipes_seen_;  // By the writes through this environment.
  mutable std::shared_mutex mapping_;   // Held alone while the file is mapped anew.
};

}  // namespace tilesaw::lmdb
