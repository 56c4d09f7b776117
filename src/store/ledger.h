#pragma once

#include "store/erasable_store.h"
#include "store/lmdb.h"

// All of an embedded store that changes, as keys and values in LMDB. docs/formats.md lists them.
namespace tilesaw::ledger {

inline constexpr uint64_t kFormatVersion = 1;

// Zero for a new store.
uint64_t version(const lmdb::Transaction& transaction);
void set_version(lmdb::Transaction& transaction);

uint64_t generation(const lmdb::Transaction& transaction);
std::string manifest(const lmdb::Transaction& transaction);
void swap_generation(lmdb::Transaction& transaction, uint64_t number, Bytes manifest,
                     std::span<const BulkLoad::Trim> trims);

// Appenders sign their transactions with a number of their own, and can then tell when another last wrote.
void sign(lmdb::Transaction& transaction, uint64_t appender);
uint64_t last_foreign_revision(const lmdb::Transaction& transaction, uint64_t appender);

// After a conflict the transaction must be undone.
Receipt append(lmdb::Transaction& transaction, const Write& write);
LogSlice read_log(const lmdb::Transaction& transaction, std::string_view source, LogPosition from, LogPosition to);
Notes bookmarks(const lmdb::Transaction& transaction, std::string_view owner);

void replace_entries(lmdb::Transaction& transaction, std::string_view source,
                     const ErasableStore::Replacements& entries);

}  // namespace tilesaw::ledger
