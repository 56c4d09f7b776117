#include "time/cron.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "time/calendar.h"

namespace tilesaw {
namespace {

// From noon on a Monday.
std::string next(std::string_view schedule) {
  return format_instant(Cron(schedule).next_after(parse_instant("2024-07-29T12:00:00Z", "")));
}

TEST(Cron, GivesTheNextMinuteThatMatches) {
  EXPECT_EQ(next("* * * * *"), "2024-07-29T12:01:00Z");
  EXPECT_EQ(next("30 2 * * *"), "2024-07-30T02:30:00Z");
  EXPECT_EQ(next("*/20 9-11,13 * * *"), "2024-07-29T13:00:00Z");
  EXPECT_EQ(next("5/20 * * * *"), "2024-07-29T12:05:00Z");
  EXPECT_EQ(next("0 0 29 feb *"), "2028-02-29T00:00:00Z");
  EXPECT_EQ(next("0 0 * * 7"), "2024-08-04T00:00:00Z");
  EXPECT_EQ(next("0 0 * * THU-sat"), "2024-08-01T00:00:00Z");
}

TEST(Cron, TakesEitherDayIfBothAreGiven) {
  EXPECT_EQ(next("0 0 15 * wed"), "2024-07-31T00:00:00Z");
  EXPECT_EQ(next("0 0 30 * wed"), "2024-07-30T00:00:00Z");
}

TEST(Cron, RefusesWhatIsWrongOrNeverComes) {
  for (const char* text : {"", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "1, * * * *", "0 0 30 2 *"}) {
    EXPECT_THROW(Cron{text}, DefinitionError) << text;
  }
}

}  // namespace
}  // namespace tilesaw
