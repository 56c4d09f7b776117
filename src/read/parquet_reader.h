#pragma once

#include "files/listing.h"
#include "read/reader.h"

namespace tilesaw {

// The files' columns are matched by name, and their types widened to one.
std::unique_ptr<Reader> open_parquet(const std::vector<File>& files);

}  // namespace tilesaw
