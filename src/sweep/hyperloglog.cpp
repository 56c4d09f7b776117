// approx_count_distinct. A register's rank cannot be taken back, but a count for each rank of each register can.

#include "aggregate/hyperloglog.h"

#include "base/vectorize.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

class HyperLogLogSweep final : public Sweep {
 public:
  HyperLogLogSweep(const Operation& operation, const Column& column)
      : sketch_(operation.precision), values_(number_values(column)) {
    Vector<Word> cells(values_.distinct.size());
    values_.distinct.visit([&](auto distinct) {
      std::ranges::transform(distinct, cells.begin(), [&](auto value) {
        const uint64_t hash = stable_hash(value);
        return static_cast<Word>(sketch_.register_of(hash) * 64 + sketch_.rank_of(hash));
      });
    });
    cells_ = number_values(Column::of(std::move(cells)));
  }

  // Most windows have few enough values to be counted exactly. The registers follow only the others.
  Column run(const Operation& /*operation*/, Ranges ranges) const override {
    Column counts = count_distinct(values_, ranges);
    Vector<Row> windows;
    Vector<Row> begin;
    Vector<Row> end;
    Vector<Row> windows_before(ranges.size() + 1, 0);
    for (Row i = 0; i < ranges.size(); ++i) {
      const bool is_exact = counts.words[i] <= HyperLogLog::kExactValues;
      windows_before[i + 1] = windows_before[i] + !is_exact;
      if (is_exact) continue;
      windows.push_back(i);
      begin.push_back(ranges.begin[i]);
      end.push_back(ranges.end[i]);
    }
    if (windows.empty()) return counts;
    Vector<Hole> holes;
    for (const auto [event, until] : ranges.holes ? ranges.holes->list() : std::span<const Hole>())
      holes.push_back({event, windows_before[until]});
    estimate(RangesWithHoles({.begin = begin, .end = end}, std::move(holes)).ranges(), windows, counts.words.data());
    return counts;
  }

 private:
  TILESAW_VECTORIZED void estimate(Ranges ranges, std::span<const Row> windows, Word* results) const {
    Vector<Row> cell_counts(cells_.distinct.size(), 0);
    Vector<uint64_t> ranks(sketch_.registers(), 1);  // A bit for each rank present; rank 0 always is.
    size_t empty = sketch_.registers();
    uint64_t total_weight = 0;

    const auto change = [&](Row event, int by) {
      const Row cell_id = cells_.ids[values_.ids[event]];
      const auto cell = static_cast<uint64_t>(cells_.distinct.words[cell_id]);
      uint64_t& present = ranks[cell / 64];
      const int before = std::bit_width(present) - 1;
      present = (present & ~(uint64_t{1} << cell % 64)) | uint64_t{(cell_counts[cell_id] += by) != 0} << cell % 64;
      const int after = std::bit_width(present) - 1;
      empty += (after == 0) - (before == 0);
      total_weight += HyperLogLog::weight(after) - HyperLogLog::weight(before);
    };
    slide(
        ranges, [&](Row event) { change(event, 1); }, [&](Row event) { change(event, -1); },
        [&](size_t i) { results[windows[i]] = sketch_.estimate(empty, total_weight); });
  }

  HyperLogLog sketch_;
  Numbering values_;
  Numbering cells_;  // Of each value: its register times 64, plus its rank.
};

}  // namespace

std::unique_ptr<Sweep> sweep_hyperloglog(const Operation& operation, const Events& events) {
  return std::make_unique<HyperLogLogSweep>(operation, *events.value);
}

}  // namespace tilesaw
