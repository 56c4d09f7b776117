#pragma once

#include <CLI/CLI.hpp>

#include "online/epoch.h"

namespace tilesaw {

// The row and the time that `get` and `explain` read.
struct ReadOptions {
  // Returns the options that give the row, and its time.
  std::array<CLI::Option*, 2> add_to(CLI::App& command);

  // Throws DataError.
  GivenRows parse_inputs(const ServiceReader& reader) const;

  std::vector<std::string> inputs;
  Epoch::When when;
};

}  // namespace tilesaw
