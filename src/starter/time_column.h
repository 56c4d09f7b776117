#pragma once

#include "read/times.h"
#include "starter/sample.h"

namespace tilesaw {

struct TimeColumn {
  // The one that is `wanted`, or else the likeliest. Throws DataError, naming the option that would help.
  static TimeColumn choose(const Sample& sample, std::optional<size_t> wanted, const TimeSettings& given);
  // Whether the column's values look like times, however they are to be read.
  static bool suits(const Sample& sample, size_t column, const TimeSettings& given);

  size_t column = 0;
  TimeSettings settings;
  Duration span = 0;  // Of all the data, as far as the sample tells.
  bool has_only_dates = false;
};

}  // namespace tilesaw
