#include "time/cron.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/error.h"
#include "base/names.h"

namespace tilesaw {
namespace {

enum : uint8_t { kMinuteField, kHourField, kDayField, kMonthField, kWeekdayField };

struct Range {
  int least;
  int greatest;
  std::string_view names;  // Three letters and a space each.
};

constexpr auto kRanges = std::to_array<Range>({{0, 59},
                                               {0, 23},
                                               {1, 31},
                                               {1, 12, "jan feb mar apr may jun jul aug sep oct nov dec "},
                                               {0, 7, "sun mon tue wed thu fri sat "}});

std::optional<int> parse_value(std::string_view text, const Range& range) {
  const size_t name = text.size() == 3 ? range.names.find(absl::AsciiStrToLower(text) + ' ') : std::string_view::npos;
  if (name != std::string_view::npos) return range.least + static_cast<int>(name / 4);
  int value = 0;
  return absl::SimpleAtoi(text, &value) && value >= range.least && value <= range.greatest ? std::optional(value)
                                                                                           : std::nullopt;
}

// Empty if the text is wrong.
std::bitset<60> parse_field(std::string_view text, const Range& range) {
  std::bitset<60> values;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    using Pair = std::pair<std::string_view, std::string_view>;
    const auto [span, step_text] = Pair(absl::StrSplit(item, absl::MaxSplits('/', 1)));
    const auto [from, to] = Pair(absl::StrSplit(span, absl::MaxSplits('-', 1)));
    const auto step = item.contains('/') ? parse_value(step_text, {1, 60}) : 1;
    const auto first = span == "*" ? range.least : parse_value(from, range);
    const auto last = span.contains('-')                  ? parse_value(to, range)
                      : span == "*" || item.contains('/') ? range.greatest
                                                          : first;
    if (!step || !first || !last || *first > *last) return {};
    for (int value = *first; value <= *last; value += *step) values.set(value);
  }
  return values;
}

}  // namespace

Cron::Cron(std::string_view text) {
  const std::vector<std::string_view> fields = absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (fields.size() == fields_.size()) {
    std::ranges::transform(fields, kRanges, fields_.begin(), parse_field);
    if (fields_[kWeekdayField][7]) fields_[kWeekdayField].set(0);
    takes_either_day_ = !fields[kDayField].starts_with('*') && !fields[kWeekdayField].starts_with('*');
  }
  if (std::ranges::any_of(fields_, &std::bitset<60>::none) || !search_after(0)) {
    throw DefinitionError("{} is not a cron schedule that ever comes, such as '30 2 * * *'", quote(text));
  }
}

std::optional<Instant> Cron::search_after(Instant time) const {
  constexpr Duration kCalendarCycle = 40 * 366 * kDay;  // By then every date has fallen on every weekday.
  for (Instant next = floor_to(time, kMinute) + kMinute; next < time + kCalendarCycle;) {
    const std::chrono::sys_days day{std::chrono::days(floor_div(next, kDay))};
    const std::chrono::year_month_day date(day);
    const bool is_day = fields_[kDayField][static_cast<unsigned>(date.day())];
    const bool is_weekday = fields_[kWeekdayField][std::chrono::weekday(day).c_encoding()];
    const Duration clock = next - floor_to(next, kDay);
    if (!fields_[kMonthField][static_cast<unsigned>(date.month())] ||
        !(takes_either_day_ ? is_day || is_weekday : is_day && is_weekday)) {
      next += kDay - clock;
    } else if (fields_[kHourField][clock / kHour] && fields_[kMinuteField][clock % kHour / kMinute]) {
      return next;
    } else {
      next += kMinute;
    }
  }
  return std::nullopt;
}

}  // namespace tilesaw
