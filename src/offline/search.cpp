#include "offline/search.h"

#include "base/vectorize.h"

namespace tilesaw {

TILESAW_VECTORIZED void search(SortedTimes events, Bound bound, std::span<const Row> keys, const Instant* edges,
                               Row* positions) {
  if (keys.empty()) return;
  const Instant* const times = events.times;
  auto position = static_cast<Row>(
      std::lower_bound(times + events.starts[keys[0]], times + events.starts[keys[0] + 1], bound.at(edges[0])) - times);
  for (size_t query = 0; query < keys.size(); ++query) {
    const Instant limit = bound.at(edges[query]);
    const Row end = events.starts[keys[query] + 1];
    position = std::max(position, events.starts[keys[query]]);
    // The answer is usually a few events on, where counting beats a search, whose branches cannot be predicted.
    for (Row steps = kSearchPadding; steps == kSearchPadding; position += steps) {
      const int64_t left = end - position;
      int64_t count = 0;
      for (int64_t i = 0; i < int64_t{kSearchPadding}; ++i) count += (times[position + i] < limit) & (i < left);
      steps = static_cast<Row>(count);
    }
    positions[query] = position;
  }
}

}  // namespace tilesaw
