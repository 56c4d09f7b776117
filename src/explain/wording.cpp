#include "explain/wording.h"

#include <array>

#include <fmt/format.h>

namespace tilesaw {

std::string_view spell(WindowKind kind) {
  return std::array{"sawtooth", "hopping", "sliding"}[static_cast<size_t>(kind)];
}

std::string_view spell(LeadingEdge::Kind kind) {
  return std::array{"wall_clock", "latest_event_time", "batch_only"}[static_cast<size_t>(kind)];
}

std::string spell_duration(Duration duration) {
  std::string text;
  for (const auto& [size, unit] :
       {std::pair(kDay, "d"), {kHour, "h"}, {kMinute, "m"}, {kSecond, "s"}, {kMillisecond, "ms"}, {1, "us"}}) {
    if (duration >= size) text += fmt::format("{}{}", duration / size, unit);
    duration %= size;
  }
  return text.empty() ? "0s" : text;
}

std::string why_edge_is(const LeadingEdge& rule, Instant at, Instant edge) {
  switch (rule.kind) {
    case LeadingEdge::Kind::kWallClock:
      return "the time asked for";
    case LeadingEdge::Kind::kBatchOnly:
      return fmt::format("the last multiple of {} that is at least {} before the time asked for",
                         spell_duration(rule.schedule), spell_duration(rule.delay));
    default:
      if (edge == at) return "the time asked for, as the source has an event just then or has none before";
      return rule.closed == Closed::kLeft ? "just past the source's newest event" : "the source's newest event";
  }
}

}  // namespace tilesaw
