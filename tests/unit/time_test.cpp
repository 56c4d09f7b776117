#include <random>

#include <gtest/gtest.h>

#include "time/calendar.h"
#include "time/window.h"

namespace tilesaw {
namespace {

TEST(Grid, FloorsAsDivisionDoes) {
  std::mt19937_64 random(1);
  for (const Duration step : {Duration{1}, Duration{2}, Duration{7}, kSecond, kHour, 7 * kDay, kLongestDuration}) {
    for (int i = 0; i < 10'000; ++i) {
      const Instant line = floor_to(static_cast<Instant>(random()) >> (5 + random() % 50), step);
      for (const Instant time : {line - 1, line, line + 1}) ASSERT_EQ(Grid(step).floor(time), floor_to(time, step));
    }
  }
  EXPECT_EQ(Grid(kHour).floor(-1), -kHour);
}

TEST(Duration, ReadsUnitsAndRefusesTheRest) {
  EXPECT_EQ(parse_duration("1h30m"), 90 * kMinute);
  EXPECT_EQ(parse_duration("250ms"), 250'000);
  EXPECT_EQ(parse_duration("2W"), 14 * kDay);
  for (const char* text : {"", "7", "d", "-1d", "1.5h", "1M", "1y", "99999999999999999999s", "400000d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Window, DefaultHops) {
  EXPECT_EQ(default_hop(WindowKind::kSawtooth, 10 * kHour), kHour);
  EXPECT_EQ(default_hop(WindowKind::kSawtooth, 10 * kHour - 1), 5 * kMinute);
  EXPECT_EQ(default_hop(WindowKind::kHopping, 10 * kHour + kMinute), kMinute);
  EXPECT_EQ(default_hop(WindowKind::kSawtooth, 9 * kSecond), std::nullopt);
}

TEST(Calendar, ReadsWhatItWrites) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 10'000; ++i) {
    const Instant time = static_cast<Instant>(random()) >> 8;
    std::array<char, 48> text{};
    const std::string_view written(text.data(), write_timestamp(time, kSecond, text.data()));
    ASSERT_EQ(parse_time(written, DayOrder::kDayFirst), (WrittenTime{.kind = WrittenTime::Kind::kLocal, .time = time}))
        << written;
  }
}

TEST(Calendar, ReadsOtherSpellings) {
  constexpr Instant kAfternoon = 1'706'708'700 * kSecond;  // 2024-01-31T13:45:00Z
  for (const char* text : {"2024/1/31 13:45", "31.01.2024 13:45:00", "31/01/2024 1:45 PM", "31-Jan-2024 13:45",
                           "January 31, 2024, 1:45pm", "2024-01-31T14:45+01", "2024-01-31 08:15:00 -0530"}) {
    EXPECT_EQ(parse_time(text, DayOrder::kDayFirst).value_or(WrittenTime()).time, kAfternoon) << text;
  }
  for (const char* text : {"2023-02-29", "2024-01-31 24:00", "01/31/2024", "31/01/24", "2024-01-31 13:45 CET", ""}) {
    EXPECT_EQ(parse_time(text, DayOrder::kDayFirst), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace tilesaw
