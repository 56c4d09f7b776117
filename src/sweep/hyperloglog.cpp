// approx_count_distinct. A register's rank cannot be taken back, but a count for each rank of each register can.

#include "aggregate/hyperloglog.h"

#include "base/parallel.h"
#include "base/vectorize.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

class HyperLogLogSweep final : public Sweep {
 public:
  HyperLogLogSweep(const Operation& operation, const Column& column) : sketch_(operation.precision) {
    Numbering values = number_values(column);
    ids_ = std::move(values.ids);
    Vector<Word> cells(values.distinct.size());
    values.distinct.visit([&](auto distinct) {
      std::ranges::transform(distinct, cells.begin(), [&](auto value) {
        const uint64_t hash = stable_hash(value);
        return static_cast<Word>(sketch_.register_of(hash) * 64 + sketch_.rank_of(hash));
      });
    });
    cells_ = number_values(Column::of(std::move(cells)));
  }

  Column run(const Operation& /*operation*/, Ranges ranges) const override { return estimate(ranges); }

 private:
  TILESAW_VECTORIZED Column estimate(Ranges ranges) const {
    Vector<Row> value_counts(cells_.ids.size(), 0);
    Vector<Row> cell_counts(cells_.distinct.size(), 0);
    Vector<uint64_t> ranks(sketch_.registers(), 1);  // A bit for each rank present; rank 0 always is.
    Word distinct = 0;
    size_t empty = sketch_.registers();
    uint64_t total_weight = 0;

    const auto change = [&](Row event, int by) {
      const Row value = ids_[event];
      distinct -= value_counts[value] != 0;
      distinct += (value_counts[value] += by) != 0;

      const Row cell_id = cells_.ids[value];
      const auto cell = static_cast<uint64_t>(cells_.distinct.words[cell_id]);
      uint64_t& present = ranks[cell / 64];
      const int before = std::bit_width(present) - 1;
      present = (present & ~(uint64_t{1} << cell % 64)) | uint64_t{(cell_counts[cell_id] += by) != 0} << cell % 64;
      const int after = std::bit_width(present) - 1;
      empty += (after == 0) - (before == 0);
      total_weight += HyperLogLog::weight(after) - HyperLogLog::weight(before);
    };

    Vector<Word> results(ranges.size());
    slide(
        ranges, [&](Row event) { change(event, 1); }, [&](Row event) { change(event, -1); },
        [&](size_t i) {
          results[i] = distinct <= HyperLogLog::kExactValues ? distinct : sketch_.estimate(empty, total_weight);
        });
    return Column::of(std::move(results));
  }

  HyperLogLog sketch_;
  Vector<Row> ids_;  // Of each event's value.
  Numbering cells_;  // Of each value: its register times 64, plus its rank.
};

}  // namespace

std::unique_ptr<Sweep> sweep_hyperloglog(const Operation& operation, const Events& events) {
  return std::make_unique<HyperLogLogSweep>(operation, *events.value);
}

}  // namespace tilesaw
