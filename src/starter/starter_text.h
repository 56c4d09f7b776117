#pragma once

#include "starter/proposal.h"

namespace tilesaw {

// As commented YAML, in which the columns' names and the path are only ever text.
std::string spell_definitions(const Proposal& proposal, const Schema& schema, const std::string& path,
                              const std::string& decimal_separator);

}  // namespace tilesaw
