#pragma once

#include <memory>

#include "text/cells.h"

namespace tilesaw {

// One JSON object on each line.
std::unique_ptr<TextSyntax> json_lines_syntax();

}  // namespace tilesaw
