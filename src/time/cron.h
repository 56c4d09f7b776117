#pragma once

#include <array>
#include <bitset>

#include "time/instant.h"

namespace tilesaw {

// A schedule of minute, hour, day of the month, month and day of the week, in UTC.
class Cron {
 public:
  // Takes *, lists, ranges, steps and English names. Throws DefinitionError.
  explicit Cron(std::string_view text);

  Instant next_after(Instant time) const { return search_after(time).value(); }

 private:
  std::optional<Instant> search_after(Instant time) const;

  std::array<std::bitset<60>, 5> fields_;
  bool takes_either_day_ = false;  // As cron does when both days are given.
};

}  // namespace tilesaw
