#pragma once

#include "offline/progress.h"
#include "starter/proposal.h"

namespace tilesaw {

// First definitions for some data, which the validator has accepted.
struct Starter {
  // `data` is a source's `path` as seen from the current folder, and `file` where the definitions are to be. Throws
  // DefinitionError or DataError.
  static Starter make(const std::string& data, const std::filesystem::path& file, const StarterOptions& options,
                      Progress& progress);

  std::string yaml;
  std::string data;  // Narrowed, if the definitions will be among its files.
  size_t features = 0;
  size_t rows_checked = 0;
  bool is_checked_whole = true;  // Large data is checked only at its start.
  std::vector<std::string> doubts;
};

}  // namespace tilesaw
