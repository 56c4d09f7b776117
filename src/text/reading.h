#pragma once

#include <optional>
#include <string_view>

#include "value/type.h"

namespace tilesaw {

// A way to read a cell of text as a value. A column takes the first that suits all of its cells.
enum class Reading : uint8_t {
  kInteger,  // Without leading zeros, which mark a code.
  kUnsigned,
  kPointNumber,  // 1234.5 or 1,234.5.
  kCommaNumber,  // 1234,5 or 1.234,5.
  kBoolean,
  kDateDayFirst,
  kDateMonthFirst,
  kLocalDayFirst,
  kLocalMonthFirst,
  kZonedDayFirst,
  kZonedMonthFirst,
};
inline constexpr int kReadingCount = 11;

Type type_of(Reading reading);

// Nothing if the reading does not suit the text, or would lose digits of it.
std::optional<Word> read_as(Reading reading, std::string_view text);

// A number that `point` reads, as 1234.5 and with all of its digits.
std::string plain_notation(std::string_view text, char point);

// NA, null, NaN and the like: a missing value in any column that is not text.
bool is_missing_marker(std::string_view text);

// Whether a person would take the text for an amount, as they would "$12", "(7.5)" and "3 kg".
bool looks_like_amount(std::string_view text);

}  // namespace tilesaw
