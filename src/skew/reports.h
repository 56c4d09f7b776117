#pragma once

#include "files/location.h"
#include "skew/findings.h"

namespace tilesaw {

// Throws DefinitionError unless the name is that of a page, so that no report replaces data.
Location report_place(const std::string& name);

// A page that needs no other file, and runs no script.
std::string findings_as_html(const Findings& findings);
std::string findings_as_json(const Findings& findings);

}  // namespace tilesaw
