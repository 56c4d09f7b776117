// The first and last family, top_k and bottom_k, when events enter out of order. Tiles cannot give an event up, so
// this keeps the set of the window's candidates by rank, and makes each window's tile from the best of them.

#include <numeric>

#include "aggregate/leading.h"
#include "sweep/id_set.h"
#include "sweep/kernels.h"

namespace tilesaw {
namespace {

// The events in the order of the result.
Vector<Row> best_first(State state, const Events& events) {
  Vector<Row> order(events.size);
  std::ranges::iota(order, 0);
  if (events.moment) {
    const Vector<Word>& moments = events.moment->words;
    events.value->visit([&](auto values) {
      for (auto begin = order.begin(), end = begin; begin != order.end(); begin = end) {
        while (end != order.end() && moments[*end] == moments[*begin]) ++end;
        if (end - begin > 1) std::sort(begin, end, [&](Row a, Row b) { return values[a] < values[b]; });
      }
    });
  } else if (events.value->form == Form::kWord) {
    Vector<Word> values = events.value->words;
    sort_by_key(values, order);
  } else {
    const Numbering values = in_order(number_values(*events.value));
    order = group_rows(values.ids, values.distinct.size()).rows;
  }
  if (state == State::kLatest || state == State::kLatestDistinct || state == State::kGreatest) {
    std::ranges::reverse(order);
  }
  return order;
}

class RankedSweep final : public Sweep {
 public:
  RankedSweep(State state, const Events& events) {
    const Vector<Row> order = best_first(state, events);
    ranks_ = invert(order);
    values_ = take(*events.value, order);
    if (state != State::kEarliestDistinct && state != State::kLatestDistinct) return;
    Numbering numbering = number_values(values_);
    by_value_ = group_rows(numbering.ids, numbering.distinct.size());
    places_ = invert(by_value_->rows);
    ids_ = std::move(numbering.ids);
  }

  Column run(const Operation& operation, Ranges ranges) const override {
    ColumnBuilder out(operation.result_form(), ranges.size());
    IdSet candidates(ranks_.size());
    values_.visit([&]<class Value>(std::span<const Value> values) {
      LeadingTile<Row, Value, std::less<>, false> tile(operation);
      const auto emit = [&](size_t /*window*/) {
        tile.clear();
        for (Row rank = 0, left = operation.k; left > 0 && (rank = candidates.from(rank)) != IdSet::kNone; --left) {
          tile.add({.rank = rank, .value = values[rank]});
          ++rank;
        }
        tile.finish(operation, out);
      };
      if (by_value_) return slide_distinct(ranges, candidates, emit);
      slide(
          ranges, [&](Row event) { candidates.insert(ranks_[event]); },
          [&](Row event) { candidates.erase_if(ranks_[event], true); }, emit);
    });
    return out.finish();
  }

 private:
  // Only the best event of each value is a candidate.
  void slide_distinct(Ranges ranges, IdSet& candidates, auto emit) const {
    IdSet present(ranks_.size());  // Places in `by_value_`.
    const auto best_of = [&](Row id) {
      const Row place = present.from(by_value_->starts[id]);
      return place < by_value_->starts[id + 1] ? by_value_->rows[place] : IdSet::kNone;
    };
    const auto add = [&](Row event) {
      const Row rank = ranks_[event];
      const Row rival = best_of(ids_[rank]);
      present.insert(places_[rank]);
      if (rival < rank) return;
      if (rival != IdSet::kNone) candidates.erase_if(rival, true);
      candidates.insert(rank);
    };
    const auto remove = [&](Row event) {
      const Row rank = ranks_[event];
      present.erase_if(places_[rank], true);
      candidates.erase_if(rank, true);
      if (const Row heir = best_of(ids_[rank]); heir != IdSet::kNone) candidates.insert(heir);
    };
    slide(ranges, add, remove, emit);
  }

  Vector<Row> ranks_;
  // These go by rank. The last three are for distinct values.
  Column values_;
  Vector<Row> ids_;
  std::optional<Grouping> by_value_;
  Vector<Row> places_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_leading_with_holes(const Operation& operation, const Events& events) {
  return std::make_unique<RankedSweep>(operation.info().state, events);
}

}  // namespace tilesaw
