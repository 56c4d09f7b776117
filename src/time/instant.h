#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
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

// Before and after every event, and far enough from overflow to be a window's edge.
inline constexpr Instant kDistantPast = -(Instant{1} << 59);
inline constexpr Instant kDistantFuture = Instant{1} << 59;

inline Instant wall_clock() {
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
}

// Rounds towards minus infinity. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }

constexpr Instant floor_to(Instant time, Duration grid) { return floor_div(time, grid) * grid; }

// floor_to without a division, for times within 2^60 of the epoch.
class Grid {
 public:
  explicit Grid(Duration step = 1)
      : step_(step), reciprocal_(~uint64_t{0} / step_), origin_(floor_to(-(Instant{1} << 60), step)) {}

  Instant floor(Instant time) const {
    const auto distance = static_cast<uint64_t>(time - origin_);
    // The quotient is right, or short by one.
    const uint64_t rest = distance - static_cast<uint64_t>(__uint128_t{distance} * reciprocal_ >> 64) * step_;
    return time - static_cast<Duration>(std::min(rest, rest - step_));
  }
  Duration step() const { return static_cast<Duration>(step_); }
  auto operator<=>(const Grid&) const = default;

 private:
  uint64_t step_;
  uint64_t reciprocal_;
  Instant origin_;
};

// Reads `90s`, `7d` or `1h30m`. The units are us, ms, s, m, h, d and w.
std::optional<Duration> parse_duration(std::string_view text);
// The same for a positive one that a user gave as an option. Throws DefinitionError, which names it `what`.
Duration parse_span(std::string_view text, std::string_view what);

}  // namespace tilesaw
