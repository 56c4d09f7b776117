// unique_count, histogram and approx_top_k, from a count for each value. A backfill's approx_top_k is thus exact.

#include "aggregate/frequencies.h"

#include <mutex>
#include <ranges>

#include <absl/container/btree_set.h>

#include "sweep/id_set.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

// Ids by descending count. Changes are only sorted in when the ranking is asked for.
class Ranking {
 public:
  explicit Ranking(size_t ids) : counts_(ids, 0), ranked_counts_(ids, 0) {}

  void change(Row id, int by) {
    if (counts_[id] == ranked_counts_[id]) changed_.push_back(id);
    counts_[id] += by;
  }

  // Calls `visit(id, count)` for the `k` most frequent.
  template <class Visit>
  void visit_top(size_t k, Visit visit) {
    for (const Row id : changed_) {
      if (counts_[id] == ranked_counts_[id]) continue;
      if (ranked_counts_[id]) ranked_.erase(key(id));
      ranked_counts_[id] = counts_[id];
      if (ranked_counts_[id]) ranked_.insert(key(id));
    }
    changed_.clear();
    for (auto entry = ranked_.begin(); entry != ranked_.end() && k-- > 0; ++entry) {
      visit(static_cast<Row>(*entry), counts_[static_cast<Row>(*entry)]);
    }
  }

 private:
  uint64_t key(Row id) const { return uint64_t{~ranked_counts_[id]} << 32 | id; }

  Vector<Row> counts_;
  Vector<Row> ranked_counts_;
  Vector<Row> changed_;
  absl::btree_set<uint64_t> ranked_;
};

class FrequencySweep final : public Sweep {
 public:
  explicit FrequencySweep(const Column& values) : numbering_(number_values(values)) {}

  Column run(const Operation& operation, Ranges ranges) const override {
    if (operation.function == Function::kUniqueCount) return count_distinct(numbering_, ranges);
    std::call_once(sorted_once_, [&] { sorted_ = in_order(numbering_); });
    const Vector<Row>& ids = sorted_.ids;
    const Column& distinct = sorted_.distinct;

    ColumnBuilder out(Form::kEncoded, ranges.size());
    const auto append = [&](Row id, Row count) {
      distinct.visit([&](auto values) { append_frequency(out.buffer(), values[id], distinct.form, count); });
    };

    const auto end_row = [&](size_t i) { ranges.size_of(i) == 0 ? out.add_null() : out.end_list(); };
    if (operation.function == Function::kHistogram) {
      IdCounts counts(distinct.size());
      const auto emit = [&](size_t i) {
        counts.present().for_each([&](Row id) { append(id, counts[id]); });
        end_row(i);
      };
      slide(ranges, [&](Row event) { counts.add(ids[event]); }, [&](Row event) { counts.remove(ids[event]); }, emit);
    } else {
      Ranking ranking(distinct.size());
      const auto emit = [&](size_t i) {
        ranking.visit_top(operation.k, append);
        end_row(i);
      };
      slide(
          ranges, [&](Row event) { ranking.change(ids[event], 1); }, [&](Row event) { ranking.change(ids[event], -1); },
          emit);
    }
    return out.finish();
  }

 private:
  Numbering numbering_;
  mutable std::once_flag sorted_once_;  // unique_count shares this sweep but needs no order.
  mutable Numbering sorted_;
};

}  // namespace

Column count_distinct(const Numbering& values, Ranges ranges) {
  const Row* const ids = values.ids.data();
  Vector<Row> counts(values.distinct.size(), 0);
  Vector<Word> results(ranges.size());
  Word distinct = 0;
  slide(
      ranges, [&](Row event) { distinct += counts[ids[event]]++ == 0; },
      [&](Row event) { distinct -= --counts[ids[event]] == 0; }, [&](size_t i) { results[i] = distinct; });
  return Column::of(std::move(results));
}

std::unique_ptr<Sweep> sweep_frequencies(const Operation& /*operation*/, const Events& events) {
  return std::make_unique<FrequencySweep>(*events.value);
}

}  // namespace tilesaw
