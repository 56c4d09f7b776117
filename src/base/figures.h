#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilesaw {

// Reads `5%` or `0.05`. Nothing unless it is from 0 to 1.
std::optional<double> parse_share(std::string_view text);
// The same for an option. Throws DefinitionError, which names it `what`.
double parse_share(std::string_view text, std::string_view what);

std::string format_share(double share);
// With its thousands apart.
std::string format_count(size_t count);

}  // namespace tilesaw
