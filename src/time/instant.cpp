#include "time/instant.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include <absl/strings/match.h>

#include "base/error.h"
#include "base/names.h"

namespace tilesaw {

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, Duration>>(
      {{"us", 1}, {"ms", kMillisecond}, {"s", kSecond}, {"m", kMinute}, {"h", kHour}, {"d", kDay}, {"w", 7 * kDay}});
  if (text == "0") return 0;
  if (text.empty() || text.ends_with('M')) return std::nullopt;  // Many write 1M for a month.

  Duration total = 0;
  while (!text.empty()) {
    uint64_t count = 0;
    const auto [after, error] = std::from_chars(text.begin(), text.end(), count);
    text = {after, text.end()};
    const auto* unit = std::ranges::find_if(kUnits, [&](auto& u) { return absl::StartsWithIgnoreCase(text, u.first); });
    if (error != std::errc() || unit == kUnits.end()) return std::nullopt;
    if (std::cmp_greater(count, (kLongestDuration - total) / unit->second)) return std::nullopt;
    total += static_cast<Duration>(count) * unit->second;
    text.remove_prefix(unit->first.size());
  }
  return total;
}

Duration parse_span(std::string_view text, std::string_view what) {
  const Duration duration = parse_duration(text).value_or(0);
  if (duration <= 0) throw DefinitionError("{}: {} is not a duration such as 30s or 48h", what, quote(text));
  return duration;
}

}  // namespace tilesaw
