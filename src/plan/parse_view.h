#pragma once

#include "plan/definitions.h"
#include "plan/node.h"

namespace tilesaw {

// `windows_left` counts down to the limit for the whole file.
ViewDefinition parse_view(const Node& node, const std::vector<std::string>& sources, size_t& windows_left);

}  // namespace tilesaw
