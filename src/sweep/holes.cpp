#include "sweep/holes.h"

namespace tilesaw {

const Grouping& Holes::fillings() const {
  std::call_once(fillings_once_, [&] {
    // Not in parallel: a thread that waited here for its helpers might take up a task that needs the result.
    fillings_ = {.rows = Vector<Row>(list_.size()), .starts = Vector<Row>(windows_ + 3, 0)};
    for (const Hole hole : list_) ++fillings_.starts[hole.until + 2];
    for (size_t i = 2; i < fillings_.starts.size(); ++i) fillings_.starts[i] += fillings_.starts[i - 1];
    for (const Hole hole : list_) fillings_.rows[fillings_.starts[hole.until + 1]++] = hole.event;
    fillings_.starts.pop_back();
  });
  return fillings_;
}

std::span<const Row> Holes::settled() const {
  std::call_once(settled_once_, [&] {
    settled_.resize(events_, 0);
    for (const Hole hole : list_) {
      if (hole.event < events_) settled_[hole.event] = hole.until + 1;
    }
  });
  return settled_;
}

RangesWithHoles::RangesWithHoles(Ranges whole, std::shared_ptr<const Holes> holes) : whole_(whole) {
  if (holes->list().empty()) return;
  holes_ = std::move(holes);
  sizes_ = total_absent<Row>(ranges(), [](Row /*event*/) { return 1U; });
  for (size_t i = 0; i < sizes_.size(); ++i) sizes_[i] = whole.end[i] - whole.begin[i] - sizes_[i];
}

}  // namespace tilesaw
