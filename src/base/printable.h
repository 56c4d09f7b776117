#pragma once

#include <string>
#include <string_view>

namespace tilesaw {

// The text with \uXXXX for each control or invisible character, which a terminal might obey. JSON keeps its meaning.
std::string printable(std::string_view text);

}  // namespace tilesaw
