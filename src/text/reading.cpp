#include "text/reading.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "time/calendar.h"

namespace tilesaw {
namespace {

size_t leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
}

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+'));
}

bool has_leading_zero(std::string_view digits) {
  return digits.size() > 1 && digits[0] == '0' && absl::ascii_isdigit(digits[1]);
}

template <class Integer>
std::optional<Integer> read_integer(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || has_leading_zero(without_sign(text))) return std::nullopt;
  return value;
}

// A long run of digits is an id or a telephone number, unless a double keeps all of it.
bool keeps_digits(std::string_view text, double value) {
  const std::string_view digits = without_sign(text);
  if (digits.size() < 8 || leading_digits(digits) < digits.size()) return true;
  return !text.starts_with('+') && (digits.size() < 16 || fmt::format("{:.0f}", value) == text);
}

std::optional<double> read_plain_number(std::string_view text, char point) {
  double value = 0;
  const fast_float::parse_options options(
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus, point);
  const auto [end, error] = fast_float::from_chars_advanced(text.begin(), text.end(), value, options);
  if (error != std::errc() || end != text.end() || has_leading_zero(without_sign(text))) return std::nullopt;
  return keeps_digits(text, value) ? std::optional(value) : std::nullopt;
}

// The text without its thousands separators, or nothing if it has none or they are misplaced.
std::optional<std::string> without_grouping(std::string_view text, char point) {
  const std::array<std::string_view, 4> separators = {point == '.' ? "," : ".", "\u00A0", "\u202F", "'"};
  std::string_view rest = without_sign(text);
  const size_t head = leading_digits(rest);
  if (head == 0 || head > 3 || rest[0] == '0') return std::nullopt;
  rest.remove_prefix(head);
  const auto* separator = std::ranges::find_if(separators, [&](auto mark) { return rest.starts_with(mark); });
  if (separator == separators.end()) return std::nullopt;

  std::string plain(text.begin(), rest.begin());
  for (; rest.starts_with(*separator); rest.remove_prefix(3)) {
    rest.remove_prefix(separator->size());
    if (leading_digits(rest) != 3) return std::nullopt;
    plain += rest.substr(0, 3);
  }
  return plain.append(rest);
}

std::optional<Word> read_number(std::string_view text, char point) {
  auto value = read_plain_number(text, point);
  if (!value) {
    value = without_grouping(text, point).and_then([&](const auto& plain) { return read_plain_number(plain, point); });
  }
  return value.transform(double_to_word);
}

std::optional<Word> read_time(Reading reading, std::string_view text) {
  const int index = static_cast<int>(reading) - static_cast<int>(Reading::kDateDayFirst);
  const auto kind = static_cast<WrittenTime::Kind>(index / 2);
  const auto written = parse_time(text, static_cast<DayOrder>(index % 2));
  if (!written || written->kind != kind || written->floored) return std::nullopt;
  return kind == WrittenTime::Kind::kDate ? written->time / kDay : written->time;
}

}  // namespace

Type type_of(Reading reading) {
  if (reading == Reading::kInteger) return arrow::int64();
  if (reading == Reading::kUnsigned) return arrow::uint64();
  if (reading <= Reading::kCommaNumber) return arrow::float64();
  if (reading == Reading::kBoolean) return arrow::boolean();
  if (reading <= Reading::kDateMonthFirst) return arrow::date32();
  return arrow::timestamp(arrow::TimeUnit::MICRO, reading <= Reading::kLocalMonthFirst ? "" : "UTC");
}

std::optional<Word> read_as(Reading reading, std::string_view text) {
  switch (reading) {
    case Reading::kInteger:
      return read_integer<int64_t>(text);
    case Reading::kUnsigned:
      return read_integer<uint64_t>(text).transform(unsigned_to_word);
    case Reading::kPointNumber:
      return read_number(text, '.');
    case Reading::kCommaNumber:
      return read_number(text, ',');
    case Reading::kBoolean:
      if (absl::EqualsIgnoreCase(text, "true")) return 1;
      return absl::EqualsIgnoreCase(text, "false") ? std::optional<Word>(0) : std::nullopt;
    default:
      return read_time(reading, text);
  }
}

std::string plain_notation(std::string_view text, char point) {
  std::string plain = without_grouping(text, point).value_or(std::string(text));
  std::ranges::replace(plain, point, '.');
  return plain;
}

bool is_missing_marker(std::string_view text) {
  constexpr auto kMarkers =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"});
  if (text.empty()) return true;
  if (text.size() > 4 || absl::ascii_isdigit(text.back())) return false;
  return std::ranges::any_of(kMarkers, [&](std::string_view marker) { return absl::EqualsIgnoreCase(text, marker); });
}

bool looks_like_amount(std::string_view text) {
  const auto first = std::ranges::find_if(text, absl::ascii_isdigit);
  const auto last = std::find_if(text.rbegin(), text.rend(), absl::ascii_isdigit).base();
  if (first >= last) return false;
  const std::string_view before(text.begin(), first);
  const std::string_view after(last, text.end());
  const auto is_sign = [](std::string_view part) {
    return part.size() <= 5 && std::ranges::none_of(part, absl::ascii_isalpha);
  };
  if (!is_sign(before) || !(is_sign(after) || (after.size() <= 6 && after.starts_with(' ')))) return false;
  std::string number(first, last);
  std::ranges::replace(number, ' ', '\'');
  return read_number(number, '.') || read_number(number, ',');
}

}  // namespace tilesaw
