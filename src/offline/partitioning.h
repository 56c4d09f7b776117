#pragma once

#include "value/column.h"

namespace tilesaw {

// The partition of each key, below `partitions`. Null keys get `partitions` itself.
Vector<Row> partition_keys(const Column& keys, size_t partitions);

// Enough partitions that each fits a core's caches, and that every thread gets several.
size_t choose_partition_count(size_t rows, size_t bytes);

}  // namespace tilesaw
