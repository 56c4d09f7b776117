// The first and last family, top_k and bottom_k, through their tiles. An event's rank is its place among the events.

#include "aggregate/leading.h"

#include "sweep/kernels.h"

namespace tilesaw {
namespace {

// Orders the events of each moment by value.
Events::Shared break_ties(const Events& events) {
  const Vector<Word>& moments = events.moment->words;
  if (std::ranges::adjacent_find(moments) == moments.end()) return events.value;
  auto column = std::make_shared<Column>(*events.value);
  events.value->visit([&]<class Value>(std::span<const Value> /*values*/) {
    const auto values = values_of<Value>(*column).begin();
    for (size_t begin = 0, end = 0; begin < moments.size(); begin = end) {
      while (end < moments.size() && moments[end] == moments[begin]) ++end;
      if (end - begin > 1) std::sort(values + begin, values + end);
    }
  });
  return column;
}

template <class Tile>
class LeadingSweep final : public Sweep {
 public:
  LeadingSweep(State state, Events::Shared column) : state_(state), column_(std::move(column)) {}

  Column run(const Operation& operation, Ranges ranges) const override {
    ColumnBuilder out(operation.result_form(), ranges.size());
    slides() ? run_two_stacks(operation, ranges, out) : run_ends(operation, ranges, out);
    return out.finish();
  }
  bool slides() const override { return state_ != State::kEarliest && state_ != State::kLatest; }

 private:
  using Entry = Tile::Entry;

  Entry entry(Row event) const {
    Entry entry{.value = values_of<decltype(Entry::value)>(*column_)[event]};
    if constexpr (std::is_same_v<decltype(Entry::rank), Row>) entry.rank = event;
    return entry;
  }

  // Only the k events at one end of a window can matter.
  void run_ends(const Operation& operation, Ranges ranges, ColumnBuilder& out) const {
    Tile tile(operation);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const Row count = std::min(ranges.end[i] - ranges.begin[i], operation.k);
      tile.clear();
      for (Row n = 0; n < count; ++n) {
        tile.add(entry(state_ == State::kLatest ? ranges.end[i] - 1 - n : ranges.begin[i] + n));
      }
      tile.finish(operation, out);
    }
  }

  // A window is a tail, up to `middle`, merged with a head that grows from there. When the tails run out, one walk
  // backwards makes those of all coming windows that begin within the current one.
  void run_two_stacks(const Operation& operation, Ranges ranges, ColumnBuilder& out) const {
    Vector<Tile> tails;  // A stack of `depth` tiles, the longest on top. Those above it wait to be reused.
    size_t depth = 0;
    Tile head(operation);
    Tile window(operation);
    Row middle = 0;
    Row added = 0;
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (ranges.begin[i] >= middle) {
        added = middle = ranges.end[i];
        size_t last = i;
        while (last + 1 < ranges.size() && ranges.begin[last + 1] < middle) ++last;
        depth = 0;
        window.clear();
        Row walked = middle;
        for (size_t j = last + 1; j-- > i;) {
          if (depth > 0 && walked == ranges.begin[j]) continue;
          while (walked > ranges.begin[j]) window.add(entry(--walked));
          if (depth == tails.size()) tails.emplace_back(operation);
          tails[depth++] = window;
        }
        head.clear();
      } else if (ranges.begin[i] != ranges.begin[i - 1]) {
        --depth;
      }
      for (; added < ranges.end[i]; ++added) head.add(entry(added));
      window.assign_merged(tails[depth - 1], head);
      window.finish(operation, out);
    }
  }

  State state_;
  Events::Shared column_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_leading(const Operation& operation, const Events& events) {
  const State state = operation.info().state;
  const Events::Shared column = operation.info().is_positional() ? break_ties(events) : events.value;
  return column->visit([&]<class Value>(std::span<const Value> /*values*/) {
    return with_leading_tile<Row, Value>(state, [&]<class Tile>(std::type_identity<Tile>) -> std::unique_ptr<Sweep> {
      return std::make_unique<LeadingSweep<Tile>>(state, column);
    });
  });
}

}  // namespace tilesaw
