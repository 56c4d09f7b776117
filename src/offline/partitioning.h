#pragma once

#include "read/dataset.h"
#include "value/column.h"

namespace tilesaw {

Vector<uint64_t> hash_keys(const Column& keys);

// The partition of each key, below `partitions`. Null keys get `partitions` itself.
Vector<Row> partition_keys(const Column& keys, std::span<const uint64_t> hashes, size_t partitions);

// Enough partitions that each fits a core's caches, and that every thread gets several.
size_t choose_partition_count(size_t rows, size_t bytes);

// An order for partitions with these numbers of rows, in which no thread is left with a large one at the end. The rest
// stay in order, which frees memory.
std::vector<size_t> large_partitions_first(std::span<const size_t> rows);

// Batches of these sizes let every thread have a few under way at once, in several forms.
size_t choose_batch_bytes(size_t memory_limit);
size_t choose_batch_rows(const Dataset& data, size_t added_bytes_per_row, size_t memory_limit);

}  // namespace tilesaw
