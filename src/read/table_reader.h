#pragma once

#include "read/reader.h"

namespace tilesaw {

// Copies only if there are several chunks.
Array contiguous(const arrow::ChunkedArray& column);

// A table in memory, read without copies. Messages call it `name`.
std::unique_ptr<Reader> open_table(std::shared_ptr<arrow::Table> table, std::string name);

// These columns, and no rows.
std::unique_ptr<Reader> open_empty(const Schema& schema);

}  // namespace tilesaw
