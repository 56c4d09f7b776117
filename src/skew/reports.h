#pragma once

#include "skew/findings.h"

namespace tilesaw {

// A page that needs no other file, and runs no script.
std::string findings_as_html(const Findings& findings);
std::string findings_as_json(const Findings& findings);

}  // namespace tilesaw
