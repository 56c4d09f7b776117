#include "time/calendar.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/names.h"

namespace tilesaw {
namespace {

// Takes the parts of a time off the front of a text. After a wrong part `complete` stays false.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool complete() const { return valid_ && rest_.empty(); }
  bool at_end() const { return rest_.empty(); }

  Instant date(DayOrder order) {
    int year = 0;
    int month = 0;
    int day = 0;
    if (digits_ahead() == 4) {
      year = number(4, 4);
      const char separator = one_of("-/.");
      month = number(1, 2);
      require(skip(separator));
      day = number(1, 2);
    } else if (digits_ahead() == 0) {
      month = month_name();
      one_of(" ");
      day = number(1, 2);
      skip(',');
      one_of(" ");
      year = number(4, 4);
    } else {
      day = number(1, 2);
      const char separator = one_of("-/. ");
      const bool named = digits_ahead() == 0;
      month = named ? month_name() : number(1, 2);
      if (!named && separator != '.' && order == DayOrder::kMonthFirst) std::swap(day, month);
      require(skip(separator) && (named || separator != ' '));
      year = number(4, 4);
    }
    const auto civil = std::chrono::year(year) / month / day;
    require(civil.ok());
    return std::chrono::sys_days(civil).time_since_epoch().count() * kDay;
  }

  Duration time_of_day(bool& floored) {
    skip(',');
    one_of("Tt ");
    int hour = number(1, 2);
    one_of(":");
    const int minute = number(2, 2);
    const int second = skip(':') ? number(2, 2) : 0;
    Duration fraction = 0;
    if (skip('.') || skip(',')) {
      require(digits_ahead() > 0);
      for (Duration weight = kSecond / 10; digit_ahead(); weight /= 10) {
        const int digit = number(1, 1);
        fraction += digit * weight;
        floored |= weight == 0 && digit != 0;
      }
    }
    if (const bool morning = skip_word("am"); morning || skip_word("pm")) {
      require(hour >= 1 && hour <= 12);
      hour = hour % 12 + (morning ? 0 : 12);
    }
    require(hour < 24 && minute < 60 && second < 60);
    return hour * kHour + minute * kMinute + second * kSecond + fraction;
  }

  Duration utc_offset() {
    if (skip_word("z") || skip_word("utc") || skip_word("gmt")) return 0;
    skip(' ');
    const int sign = one_of("+-") == '-' ? -1 : 1;
    const int hours = number(2, 2);
    const int minutes = skip(':') || digit_ahead() ? number(2, 2) : 0;
    require(hours < 24 && minutes < 60);
    return sign * (hours * kHour + minutes * kMinute);
  }

 private:
  void require(bool condition) { valid_ &= condition; }
  bool digit_ahead() const { return !rest_.empty() && absl::ascii_isdigit(rest_[0]); }
  size_t digits_ahead() const { return std::ranges::find_if_not(rest_, absl::ascii_isdigit) - rest_.begin(); }

  bool skip(char letter) {
    const bool found = rest_.starts_with(letter);
    rest_.remove_prefix(found);
    return found;
  }

  // Skips the word in any letter case, with a space before it or not.
  bool skip_word(std::string_view word) {
    const size_t spaces = rest_.starts_with(' ');
    if (rest_.size() < word.size() || !absl::StartsWithIgnoreCase(rest_.substr(spaces), word)) return false;
    rest_.remove_prefix(spaces + word.size());
    return true;
  }

  char one_of(std::string_view letters) {
    for (const char letter : letters) {
      if (skip(letter)) return letter;
    }
    require(false);
    return 0;
  }

  int number(int fewest_digits, int most_digits) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && digit_ahead(); ++digits, rest_.remove_prefix(1)) value = value * 10 + rest_[0] - '0';
    require(digits >= fewest_digits);
    return value;
  }

  int month_name() {
    static constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                                 "may",       "june",     "july",     "august",
                                                                 "september", "october",  "november", "december"};
    for (int month = 0; month < 12; ++month) {
      if (skip_word(kMonths[month]) || skip_word(kMonths[month].substr(0, 3))) return month + 1;
    }
    require(false);
    return 0;
  }

  std::string_view rest_;
  bool valid_ = true;
};

char* write_digits(int64_t value, int digits, char* out) {
  for (int i = digits; i-- > 0; value /= 10) out[i] = static_cast<char>('0' + value % 10);
  return out + digits;
}

char* write_pair(char separator, int64_t value, char* out) {
  *out = separator;
  return write_digits(value, 2, out + 1);
}

char* write_time_of_day(int64_t ticks, int64_t ticks_per_second, char* out) {
  const int64_t seconds = ticks / ticks_per_second;
  out = write_pair(':', seconds % 60, write_pair(':', seconds / 60 % 60, write_digits(seconds / 3600, 2, out)));
  int64_t nanoseconds = ticks % ticks_per_second * (1'000'000'000 / ticks_per_second);
  if (nanoseconds == 0) return out;
  int digits = 9;
  for (; nanoseconds % 1000 == 0; nanoseconds /= 1000) digits -= 3;
  *out = '.';
  return write_digits(nanoseconds, digits, out + 1);
}

}  // namespace

std::optional<WrittenTime> parse_time(std::string_view text, DayOrder order) {
  TimeScanner scanner(text);
  WrittenTime written{.time = scanner.date(order)};
  if (!scanner.at_end()) {
    written.kind = WrittenTime::Kind::kLocal;
    written.time += scanner.time_of_day(written.floored);
  }
  if (!scanner.at_end()) {
    written.kind = WrittenTime::Kind::kZoned;
    written.time -= scanner.utc_offset();
  }
  return scanner.complete() ? std::optional(written) : std::nullopt;
}

TimeFormat::TimeFormat(std::string_view format) : format_(format) {
  const auto uses = [&](std::string_view letters) {
    return std::ranges::any_of(letters, [&](char letter) {
      return format.contains(std::string{'%', letter}) || format.contains(std::string{'%', '-', letter});
    });
  };
  using enum WrittenTime::Kind;
  kind_ = uses("zZs") || format.ends_with('Z') ? kZoned : uses("HIMSTRrXckl") ? kLocal : kDate;
}

std::optional<WrittenTime> TimeFormat::parse(std::string_view original) const {
  std::string text(original);
  std::string format = format_;
  // strptime skips a zone's abbreviation, which is only right for UTC.
  if (format.contains("%Z")) absl::StrReplaceAll({{"%Z", text.contains("GMT") ? "GMT" : "UTC"}}, &format);

  std::tm fields{.tm_mday = 1, .tm_year = -1900};
  Duration fraction = 0;
  if (const size_t at = format.find("%f"); at != std::string::npos) {  // Which strptime lacks.
    const char* const digits = strptime(text.c_str(), format.substr(0, at).c_str(), &fields);
    if (!digits) return std::nullopt;
    const size_t first = digits - text.c_str();
    for (Duration weight = kSecond / 10; absl::ascii_isdigit(text[first]); weight /= 10, text.erase(first, 1)) {
      fraction += (text[first] - '0') * weight;
    }
    format.erase(at, 2);
  }
  if (strptime(text.c_str(), format.c_str(), &fields) != text.c_str() + text.size()) return std::nullopt;

  // %Y would take 24 for the year 24.
  const auto date = std::chrono::year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (!date.ok() || fields.tm_year + 1900 < 1000) return std::nullopt;
  const Duration time =
      fields.tm_hour * kHour + fields.tm_min * kMinute + (fields.tm_sec - fields.tm_gmtoff) * kSecond + fraction;
  return WrittenTime{.kind = kind_, .time = std::chrono::sys_days(date).time_since_epoch().count() * kDay + time};
}

char* write_date(int64_t days, char* out) {
  const absl::CivilDay date = absl::CivilDay(1970, 1, 1) + days;
  const bool four_digits = date.year() >= 0 && date.year() <= 9999;
  out = four_digits ? write_digits(date.year(), 4, out) : fmt::format_to(out, "{:+05}", date.year());
  return write_pair('-', date.day(), write_pair('-', date.month(), out));
}

char* write_timestamp(int64_t ticks, int64_t ticks_per_second, char* out) {
  const int64_t ticks_per_day = 86'400 * ticks_per_second;
  out = write_date(floor_div(ticks, ticks_per_day), out);
  *out = 'T';
  return write_time_of_day((ticks % ticks_per_day + ticks_per_day) % ticks_per_day, ticks_per_second, out + 1);
}

Instant parse_instant(std::string_view text, std::string_view what) {
  const auto written = parse_time(text, DayOrder::kDayFirst);
  if (!written || written != parse_time(text, DayOrder::kMonthFirst)) {
    throw DefinitionError("{}: {} is not a time such as 2024-07-29T03:00:00Z", what, quote(text));
  }
  return written->time;
}

std::string format_instant(Instant time) {
  std::array<char, 48> text;
  return std::string(text.data(), write_timestamp(time, kSecond, text.data())) + 'Z';
}

}  // namespace tilesaw
