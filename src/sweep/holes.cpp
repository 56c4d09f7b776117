#include "sweep/holes.h"

namespace tilesaw {

Grouping holes_by_filling(Ranges ranges) {
  Vector<Row> windows(ranges.holes.size());
  std::ranges::transform(ranges.holes, windows.begin(), &Hole::until);
  return group_rows(windows, ranges.size() + 1);
}

Vector<Row> window_sizes(Ranges ranges) {
  Vector<Row> sizes = total_absent<Row>(ranges, [](Row /*event*/) { return 1U; });
  sizes.pop_back();
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = ranges.end[i] - ranges.begin[i] - sizes[i];
  return sizes;
}

}  // namespace tilesaw
