#include "files/libraries.h"

#include <arrow/config.h>
#include <dlfcn.h>

namespace tilesaw {

std::filesystem::path library_folder() {
  Dl_info arrow_library{};
  dladdr(reinterpret_cast<void*>(&arrow::GetBuildInfo), &arrow_library);
  return std::filesystem::path(arrow_library.dli_fname).parent_path();
}

}  // namespace tilesaw
