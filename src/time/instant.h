#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilesaw {

using Instant = int64_t;   // Microseconds since the Unix epoch, UTC.
using Duration = int64_t;  // Microseconds.

inline constexpr Duration kMillisecond = 1000;
inline constexpr Duration kSecond = 1000 * kMillisecond;
inline constexpr Duration kMinute = 60 * kSecond;
inline constexpr Duration kHour = 60 * kMinute;
inline constexpr Duration kDay = 24 * kHour;

// With instants in the years 0 to 9999, durations up to this leave window arithmetic far from overflow.
inline constexpr Duration kLongestDuration = 365'000 * kDay;

// Rounds towards minus infinity. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }

constexpr Instant floor_to(Instant time, Duration grid) { return floor_div(time, grid) * grid; }

// Reads `90s`, `7d` or `1h30m`. The units are us, ms, s, m, h, d and w.
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace tilesaw
