#pragma once

#include <filesystem>

#include "read/reader.h"

namespace tilesaw {

// The result of a DuckDB query, whose relative paths start at `base`. Messages call it `name`.
// Throws DefinitionError if DuckDB rejects the query.
std::unique_ptr<Reader> open_query(std::string query, const std::filesystem::path& base, std::string name);

}  // namespace tilesaw
