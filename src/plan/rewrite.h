#pragma once

#include <filesystem>
#include <string>

namespace tilesaw {

// Valid definitions as a person would lay them out, with relative paths moved from one folder to another.
std::string rewrite_definitions(const std::string& yaml, const std::filesystem::path& from,
                                const std::filesystem::path& to);

}  // namespace tilesaw
