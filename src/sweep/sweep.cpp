#include "sweep/sweep.h"

#include "base/vectorize.h"
#include "sweep/kernels.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

Events::Shared share(Column column) { return std::make_shared<const Column>(std::move(column)); }

TILESAW_VECTORIZED Column count_events(Ranges ranges) {
  Vector<Word> counts(ranges.size());
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = ranges.end[i] - ranges.begin[i];
  return Column::of(std::move(counts));
}

class CountSweep final : public Sweep {
 public:
  Column run(const Operation& /*operation*/, Ranges ranges) const override {
    return ranges.holes ? Column::of({ranges.sizes.begin(), ranges.sizes.end()}) : count_events(ranges);
  }
  bool slides() const override { return false; }
};

// Sweeps other events than those that the ranges count: event `i` has become those from `starts[i]` on.
class RenumberedSweep final : public Sweep {
 public:
  RenumberedSweep(Vector<Row> starts, std::unique_ptr<Sweep> inner)
      : starts_(std::move(starts)), inner_(std::move(inner)) {}

  Column run(const Operation& operation, Ranges ranges) const override {
    const auto renumber = [&](std::span<const Row> rows) {
      Vector<Row> renumbered(rows.size());
      std::ranges::transform(rows, renumbered.begin(), [&](Row row) { return starts_[row]; });
      return renumbered;
    };
    const Vector<Row> begin = renumber(ranges.begin);
    const Vector<Row> end = renumber(ranges.end);
    if (!ranges.holes) return inner_->run(operation, {.begin = begin, .end = end});
    Vector<Hole> holes;
    holes.reserve(ranges.holes->list().size());
    for (const Hole hole : ranges.holes->list()) {
      for (Row event = starts_[hole.event]; event < starts_[hole.event + 1]; ++event)
        holes.push_back({event, hole.until});
    }
    return inner_->run(operation, RangesWithHoles({.begin = begin, .end = end}, std::move(holes)).ranges());
  }
  bool slides() const override { return inner_->slides(); }

 private:
  Vector<Row> starts_;
  std::unique_ptr<Sweep> inner_;
};

std::unique_ptr<Sweep> sweep_without_nulls(const Operation& operation, const Events& events) {
  const auto has_nulls = [](const Events::Shared& column) { return column && column->has_nulls(); };
  if (!has_nulls(events.value) && !has_nulls(events.bucket)) return sweep_clean_events(operation, events);

  Vector<Row> kept(events.size);
  Vector<Row> starts(events.size + 1);
  Row count = 0;
  for (Row row = 0; row < events.size; ++row) {
    starts[row] = count;
    kept[count] = row;
    count += (!events.value || events.value->is_valid(row)) & (!events.bucket || events.bucket->is_valid(row));
  }
  starts.back() = count;
  kept.resize(count);
  return std::make_unique<RenumberedSweep>(std::move(starts), sweep_clean_events(operation, events.take(kept)));
}

std::unique_ptr<Sweep> sweep_elements(const Operation& operation, Events lists) {
  Elements elements = list_elements(*std::exchange(lists.value, nullptr), operation.input.arrow);
  Vector<Row> parents(elements.values.size());
  Vector<Word> positions(parents.size());
  for (Row row = 0; row < lists.size; ++row) {
    for (Row element = elements.starts[row]; element < elements.starts[row + 1]; ++element) {
      parents[element] = row;
      positions[element] = element - elements.starts[row];
    }
  }
  Events events = lists.take(parents);
  events.value = share(std::move(elements.values));
  if (operation.lists == Lists::kElementwise) events.position = share(Column::of(std::move(positions)));
  return std::make_unique<RenumberedSweep>(std::move(elements.starts), sweep_without_nulls(operation, events));
}

}  // namespace

TILESAW_VECTORIZED Row mark_filled(Ranges ranges, Flag* flags) {
  Row longest = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    flags[i] = ranges.end[i] != ranges.begin[i];
    longest = std::max(longest, ranges.end[i] - ranges.begin[i]);
  }
  return longest;
}

Events Events::take(std::span<const Row> rows) const {
  const auto from = [&](const Shared& column) { return column ? share(tilesaw::take(*column, rows)) : nullptr; };
  return {.size = rows.size(),
          .value = from(value),
          .bucket = from(bucket),
          .moment = from(moment),
          .position = from(position),
          .has_holes = has_holes};
}

std::unique_ptr<Sweep> Sweep::create(const Operation& operation, const Events& events) {
  return operation.lists == Lists::kWhole ? sweep_without_nulls(operation, events) : sweep_elements(operation, events);
}

std::unique_ptr<Sweep> sweep_clean_events(const Operation& operation, const Events& events) {
  if (operation.is_grouped()) return sweep_groups(operation, events);
  switch (operation.info().state) {
    case State::kCount:
      return std::make_unique<CountSweep>();
    case State::kSum:
    case State::kSquares:
    case State::kFourthPowers:
      return sweep_sums(operation, events);
    case State::kMin:
    case State::kMax:
      return sweep_extremes(operation, events);
    case State::kFrequencies:
    case State::kFrequentValues:
      return sweep_frequencies(operation, events);
    case State::kHyperLogLog:
      return sweep_hyperloglog(operation, events);
    case State::kQuantileBuckets:
      return sweep_quantiles(operation, events);
    default:
      return events.has_holes ? sweep_leading_with_holes(operation, events) : sweep_leading(operation, events);
  }
}

}  // namespace tilesaw
