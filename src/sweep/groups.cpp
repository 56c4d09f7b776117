// Buckets and elementwise lists. With the events regrouped end to end, each group's share of a window is a range again,
// so any sweep can answer it.

#include "aggregate/groups.h"

#include "base/error.h"
#include "base/sort.h"
#include "sweep/id_set.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

class GroupedSweep final : public Sweep {
 public:
  GroupedSweep(const Operation& operation, Events events)
      : groups_(
            in_order(number_values(*std::exchange(operation.bucketed ? events.bucket : events.position, nullptr)))) {
    const Grouping grouping = group_rows(groups_.ids, groups_.distinct.size());
    places_ = invert(grouping.rows);
    inner_ = sweep_clean_events(operation.inner(), events.take(grouping.rows));
  }

  Column run(const Operation& operation, Ranges ranges) const override {
    const Shares shares = split(ranges);
    const Column results = run_inner(operation.inner(), shares);
    ColumnBuilder out(Form::kEncoded, ranges.size());
    GroupedResult grouped(operation, out);
    groups_.distinct.visit([&](auto groups) {
      for (size_t share = 0; const size_t end : shares.window_ends) {
        for (; share < end; ++share) grouped.add(groups[shares.groups[share]], results, share);
        grouped.end_row();
      }
    });
    return out.finish();
  }

 private:
  // For each window in turn, the range of each group that it holds.
  struct Shares {
    Vector<Row> groups;
    Vector<Row> begin;
    Vector<Row> end;
    Vector<size_t> window_ends;
  };

  Shares split(Ranges ranges) const {
    Shares shares{.window_ends = Vector<size_t>(ranges.size())};
    IdCounts counts(groups_.distinct.size());
    Vector<Row> ends(groups_.distinct.size());
    const auto add = [&](Row event) {
      counts.add(groups_.ids[event]);
      ends[groups_.ids[event]] = places_[event] + 1;
    };
    const auto emit = [&](size_t window) {
      counts.present().for_each([&](Row group) {
        shares.groups.push_back(group);
        shares.begin.push_back(ends[group] - counts[group]);
        shares.end.push_back(ends[group]);
      });
      shares.window_ends[window] = shares.groups.size();
      if (shares.groups.size() >= IdSet::kNone) throw DataError("one key's results have over 4 billion entries");
    };
    slide(ranges, add, [&](Row event) { counts.remove(groups_.ids[event]); }, emit);
    return shares;
  }

  Column run_inner(const Operation& operation, const Shares& shares) const {
    if (!inner_->slides()) return inner_->run(operation, {.begin = shares.begin, .end = shares.end});
    const Vector<Row> order = group_rows(shares.groups, groups_.distinct.size()).rows;
    return take(inner_->run(operation, {.begin = take(shares.begin, order), .end = take(shares.end, order)}),
                invert(order));
  }

  Numbering groups_;
  Vector<Row> places_;  // Of each event among the regrouped ones.
  std::unique_ptr<Sweep> inner_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_groups(const Operation& operation, const Events& events) {
  return std::make_unique<GroupedSweep>(operation, events);
}

}  // namespace tilesaw
