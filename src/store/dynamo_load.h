#pragma once

#include "store/dynamo_ledger.h"

namespace tilesaw::dynamo {

// As for a Store. Records go to files in S3, and the swap imports those into a new table.
std::unique_ptr<BulkLoad> begin_load(std::shared_ptr<Ledger> ledger);
std::unique_ptr<LoadShare> join_load(const Ledger& ledger, Bytes ticket);

// Removes all before the current one, now.
void purge_generations(Ledger& ledger);

}  // namespace tilesaw::dynamo
