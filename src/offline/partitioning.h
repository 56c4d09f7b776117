#pragma once

#include "value/column.h"

namespace tilesaw {

Vector<uint64_t> hash_keys(const Column& keys);

// The partition of each key, below `partitions`. Null keys get `partitions` itself.
Vector<Row> partition_keys(const Column& keys, std::span<const uint64_t> hashes, size_t partitions);

// Enough partitions that each fits a core's caches, and that every thread gets several.
size_t choose_partition_count(size_t rows, size_t bytes);

}  // namespace tilesaw
