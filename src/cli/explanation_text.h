#pragma once

#include "explain/explanation.h"

namespace tilesaw {

// For a terminal: the only control characters are the ends of its own lines.
std::string to_text(const Explanation& explanation);

}  // namespace tilesaw
