#pragma once

#include "plan/events.h"

namespace tilesaw {

// A column that a log adds, and that takes the place of the `arrival` one.
inline constexpr const char* kLoggedArrival = "__tilesaw_arrival";

// When each event became known, which is never before its own time. The source has an `arrival`.
Vector<Instant> read_arrivals(const Source& source, const SourceRows& rows);

// Copies of one event may differ in such a column.
bool tells_arrival(const Source& source, size_t column);

}  // namespace tilesaw
