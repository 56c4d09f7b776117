#pragma once

#include <memory>
#include <span>

#include "text/cells.h"

namespace tilesaw {

// A column without a name gets this one, followed by its number.
inline constexpr std::string_view kUnnamedColumn = "unnamed_";

// Finds the separator and the header in the start of a file. The header is the first line that has most of the
// `expected` column names, so titles above it are skipped.
std::unique_ptr<TextSyntax> csv_syntax(std::string_view start, std::span<const std::string> expected,
                                       std::string_view file);

}  // namespace tilesaw
