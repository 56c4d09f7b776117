#pragma once

#include <string>

#include "offline/validate.h"

namespace tilesaw {

// What the commands print.
std::string report_backfill(const Summary& summary, std::string_view output, double seconds);
std::string report_validation(const Validation& validation);
std::string report_operations();

}  // namespace tilesaw
