#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "time/instant.h"

namespace tilesaw {

// A time as text gives it.
struct WrittenTime {
  enum class Kind : uint8_t { kDate, kLocal, kZoned };

  Kind kind = Kind::kDate;
  Instant time = 0;      // UTC if zoned. Otherwise what a clock shows, counted as if that were UTC.
  bool floored = false;  // The text had digits past the microsecond.

  bool operator==(const WrittenTime&) const = default;
};

// How to read 01/02/2024. No other spelling depends on it.
enum class DayOrder : uint8_t { kDayFirst, kMonthFirst };

// Reads ISO 8601, and dates such as 2024/01/31, 31.01.2024, 31/01/2024, 31 Jan 2024 and Jan 31, 2024, followed by a
// time on the 12-hour or 24-hour clock.
std::optional<WrittenTime> parse_time(std::string_view text, DayOrder order);

// Reads a time that a user gave as an option, in UTC unless it says. Throws DefinitionError, which names it `what`.
Instant parse_instant(std::string_view text, std::string_view what);
// As ISO 8601 in UTC.
std::string format_instant(Instant time);

// Reads text in a strptime format.
class TimeFormat {
 public:
  explicit TimeFormat(std::string_view format);
  std::optional<WrittenTime> parse(std::string_view text) const;

 private:
  std::string format_;
  WrittenTime::Kind kind_;
};

// These write ISO 8601 and return the end of the text, which takes at most 48 bytes.
char* write_date(int64_t days, char* out);
char* write_timestamp(int64_t ticks, int64_t ticks_per_second, char* out);

}  // namespace tilesaw
