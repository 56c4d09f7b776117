#include "offline/lateness.h"

#include <bit>

#include "base/gallop.h"
#include "base/parallel.h"

namespace tilesaw {
namespace {

constexpr size_t kFewestQueriesToIndex = 256;

// Ascending times, with the place at which each equal step of time begins. That spares a far search most of its reads.
class TimeIndex {
 public:
  explicit TimeIndex(std::span<const Instant> times)
      : times_(times), shift_(std::bit_width(static_cast<uint64_t>(times.back() - times.front()) / times.size())) {
    for (Row i = 0; i < times.size(); ++i) starts_.resize(step_of(times[i]) + 1, i);
  }

  // The first that is not before a time, which is after the very first.
  size_t find(Instant time) const {
    return time > times_.back() ? times_.size() : gallop(times_, starts_[step_of(time)], time);
  }

 private:
  size_t step_of(Instant time) const { return static_cast<size_t>(time - times_.front()) >> shift_; }

  std::span<const Instant> times_;
  int shift_;
  Vector<Row> starts_;
};

}  // namespace

void find_holes(const KeyTimeline& key, Vector<Hole>& holes) {
  const size_t first = holes.size();
  const bool is_indexed = key.known.size() >= kFewestQueriesToIndex;
  // No window reaches past its edge, so only the queries from `query` on can hold the event.
  for (Row event = 0, query = 0; event < key.times.size() && key.times[event] <= key.edges.back(); ++event) {
    while (key.edges[query] < key.times[event]) ++query;
    if (key.arrivals[event] <= key.known[query]) continue;
    const size_t until = is_indexed ? 0 : gallop(key.known, query + 1, key.arrivals[event]);
    holes.push_back({.event = key.first_event + event, .until = static_cast<Row>(key.first_query + until)});
  }
  if (!is_indexed || holes.size() == first) return;
  const TimeIndex known(key.known);
  parallel_blocks(holes.size() - first, [&](size_t begin, size_t end) {
    for (Hole& hole : std::span(holes).subspan(first + begin, end - begin)) {
      hole.until += static_cast<Row>(known.find(key.arrivals[hole.event - key.first_event]));
    }
  });
}

}  // namespace tilesaw
