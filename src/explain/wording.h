#pragma once

#include <string>

#include "time/window.h"

// How explanations put things.
namespace tilesaw {

// As the definitions spell them.
std::string_view spell(WindowKind kind);
std::string_view spell(LeadingEdge::Kind kind);
std::string spell_duration(Duration duration);

// Why the rule gives this edge at that time.
std::string why_edge_is(const LeadingEdge& rule, Instant at, Instant edge);

}  // namespace tilesaw
