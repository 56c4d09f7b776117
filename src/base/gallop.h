#pragma once

#include <algorithm>
#include <span>

namespace tilesaw {

// The first of these ascending values that is at least `value`, in a time that grows with its distance from `hint`.
template <class Value>
size_t gallop(std::span<const Value> values, size_t hint, auto value) {
  size_t low = std::min(hint, values.size());
  size_t high = low;
  for (size_t step = 1; low > 0 && values[low - 1] >= value; step *= 2) {
    high = low - 1;
    low -= std::min(step, low);
  }
  for (size_t step = 1; high < values.size() && values[high] < value; step *= 2) {
    low = high + 1;
    high = std::min(values.size(), high + step);
  }
  return std::lower_bound(values.begin() + low, values.begin() + high, value) - values.begin();
}

}  // namespace tilesaw
