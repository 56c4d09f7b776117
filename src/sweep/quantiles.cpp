// approx_quantile. An event that comes or goes moves a quantile by one occupied bucket at most, so each quantile keeps
// a cursor and steps from where it was.

#include "aggregate/quantiles.h"

#include "base/vectorize.h"
#include "sweep/id_set.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

Column buckets_of(const Operation& operation, const Column& column) {
  const QuantileBuckets buckets(operation);
  Vector<Word> words(column.size());
  column.visit([&](auto values) {
    std::ranges::transform(values, words.begin(), [&](auto value) { return buckets.of(value); });
  });
  return Column::of(std::move(words));
}

struct Cursor {
  Row bucket = 0;
  Word below = 0;  // The window's values in lower buckets.

  void seek(const IdCounts& counts, Word rank) {
    while (rank < below) {
      bucket = counts.present().before(bucket);
      below -= counts[bucket];
    }
    while (rank >= below + counts[bucket]) {
      below += counts[bucket];
      bucket = counts.present().from(bucket + 1);
    }
  }
};

class QuantileSweep final : public Sweep {
 public:
  QuantileSweep(const Operation& operation, const Column& values)
      : buckets_(in_order(number_values(buckets_of(operation, values)))) {}

  Column run(const Operation& operation, Ranges ranges) const override {
    const Row* const ids = buckets_.ids.data();
    IdCounts counts(buckets_.distinct.size());
    std::vector<Cursor> cursors(operation.quantiles.size());
    ColumnBuilder out(operation.result_form(), ranges.size());
    const auto add = [&](Row event) {
      counts.add(ids[event]);
      for (Cursor& cursor : cursors) cursor.below += ids[event] < cursor.bucket;
    };
    const auto remove = [&](Row event) {
      counts.remove(ids[event]);
      for (Cursor& cursor : cursors) cursor.below -= ids[event] < cursor.bucket;
    };
    const auto value_at = [&](size_t index, Word rank) {
      cursors[index].seek(counts, rank);
      return buckets_.distinct.words[cursors[index].bucket];
    };

    slide(ranges, add, remove, [&](size_t i) { finish_quantiles(operation, ranges.size_of(i), value_at, out); });
    return out.finish();
  }

 private:
  Numbering buckets_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_quantiles(const Operation& operation, const Events& events) {
  return std::make_unique<QuantileSweep>(operation, *events.value);
}

}  // namespace tilesaw
