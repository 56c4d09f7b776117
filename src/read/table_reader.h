#pragma once

#include "read/reader.h"

namespace tilesaw {

// A table in memory, read without copies. Messages call it `name`.
std::unique_ptr<Reader> open_table(std::shared_ptr<arrow::Table> table, std::string name);

}  // namespace tilesaw
