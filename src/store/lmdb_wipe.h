#pragma once

#include <filesystem>

struct MDB_env;
struct MDB_txn;

namespace tilesaw::lmdb {

// Zeroes all in the file that is not in use: free pages, and the spare room in the others, where LMDB leaves old bytes.
// The caller holds the writer's lock, and `latest` reads the last commit. Throws StoreError.
void wipe_unused(MDB_env* environment, MDB_txn* latest, const std::filesystem::path& file);

}  // namespace tilesaw::lmdb
