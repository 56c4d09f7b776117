#pragma once

#include <algorithm>
#include <ranges>
#include <vector>

#include "aggregate/frequencies.h"

namespace tilesaw {

// approx_top_k: a Misra-Gries summary. Of n values, each count is short by at most n / (counters + 1).
// This is the one tile whose bytes depend on the order of events, once there are more values than counters.
template <class Value>
class FrequentValuesTile : public FrequencyTile<Value> {
 public:
  explicit FrequentValuesTile(const Operation& operation)
      : FrequencyTile<Value>(operation), counters_(operation.counters()) {}

  void add(const Value& value) {
    FrequencyTile<Value>::add(value);
    shrink();
  }
  void merge(const FrequentValuesTile& other) {
    FrequencyTile<Value>::merge(other);
    shrink();
  }

  void finish(const Operation& operation, ColumnBuilder& out) const {
    if (counts_.empty()) return out.add_null();
    std::vector<std::pair<Value, int64_t>> ranked(counts_.begin(), counts_.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
    for (const auto& [value, count] : ranked | std::views::take(operation.k)) {
      append_frequency(out.buffer(), value, operation.input.form(), count);
    }
    out.end_list();
  }

 private:
  using FrequencyTile<Value>::counts_;

  // Takes the greatest count that has no counter off all of them.
  void shrink() {
    if (counts_.size() <= counters_) return;
    auto counts = counts_ | std::views::values | std::ranges::to<std::vector<int64_t>>();
    std::ranges::nth_element(counts, counts.begin() + counters_, std::greater());
    for (auto& [value, count] : counts_) count -= counts[counters_];
    absl::erase_if(counts_, [](const auto& entry) { return entry.second <= 0; });
  }

  uint32_t counters_;
};

}  // namespace tilesaw
