#pragma once

#include <filesystem>

namespace tilesaw {

// Where the third-party libraries are: in the build's environment, or wherever they were installed with tilesaw.
std::filesystem::path library_folder();

}  // namespace tilesaw
