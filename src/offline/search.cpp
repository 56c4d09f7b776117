#include "offline/search.h"

#include <array>
#include <bit>

// Highway compiles this file once for each instruction set, and picks one when the program runs.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "offline/search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tilesaw::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each step of a search waits for the one before, so several runs of queries take turns.
constexpr size_t kRuns = 4;

// How many of the next kSearchPadding times are before the limit, up to the first that is not.
HWY_INLINE size_t count_before(const Instant* times, Instant limit) {
  const hn::CappedTag<Instant, 8> tag;
  uint64_t before = 0;
  for (size_t i = 0; i < kSearchPadding; i += hn::Lanes(tag)) {
    before |= hn::BitsFromMask(tag, hn::Lt(hn::LoadU(tag, times + i), hn::Set(tag, limit))) << i;
  }
  return std::countr_one(before);
}

// The answer is mostly a few events on from the last. Counting them beats bisecting, whose branches are a toss-up.
HWY_INLINE size_t advance(SortedTimes events, Row key, Instant limit, size_t position) {
  const size_t end = events.starts[key + 1];
  position = std::max<size_t>(position, events.starts[key]);
  for (size_t steps = kSearchPadding; steps == kSearchPadding; position += steps) {
    steps = std::min(count_before(events.times + position, limit), end - position);
  }
  return position;
}

void search_here(SortedTimes events, SortedQueries queries, Bound bound, Row* positions) {
  const size_t count = queries.keys.size();
  const size_t length = count / kRuns;
  std::array<size_t, kRuns> reached{};
  for (size_t run = 0; run < kRuns; ++run) {
    const Row* const starts = events.starts + queries.keys[run * length];
    const Instant limit = bound.at(queries.edges[run * length]);
    reached[run] = std::lower_bound(events.times + starts[0], events.times + starts[1], limit) - events.times;
  }
  const auto answer = [&](size_t run, size_t query) HWY_ATTR {
    reached[run] = advance(events, queries.keys[query], bound.at(queries.edges[query]), reached[run]);
    positions[query] = static_cast<Row>(reached[run]);
  };
  for (size_t query = 0; query < length; ++query) {
    HWY_UNROLL(4)
    for (size_t run = 0; run < kRuns; ++run) answer(run, run * length + query);
  }
  for (size_t query = kRuns * length; query < count; ++query) answer(kRuns - 1, query);
}

}  // namespace tilesaw::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilesaw {

HWY_EXPORT(search_here);

void search(SortedTimes events, SortedQueries queries, Bound bound, Row* positions) {
  if (!queries.keys.empty()) HWY_DYNAMIC_DISPATCH(search_here)(events, queries, bound, positions);
}

}  // namespace tilesaw
#endif
