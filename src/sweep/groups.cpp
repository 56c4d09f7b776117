// Buckets and elementwise lists. With the events regrouped end to end, each group's share of a window is a range again,
// so any sweep can answer it.

#include "aggregate/groups.h"

#include <variant>

#include "base/error.h"
#include "base/gallop.h"
#include "base/sort.h"
#include "sweep/id_set.h"
#include "sweep/kernels.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

constexpr size_t kTypicalEntryBytes = 24;

class GroupedSweep final : public Sweep {
 public:
  GroupedSweep(const Operation& operation, Events events)
      : groups_(
            in_order(number_values(*std::exchange(operation.bucketed ? events.bucket : events.position, nullptr)))) {
    const Grouping grouping = group_rows(groups_.ids, groups_.distinct.size());
    places_ = invert(grouping.rows);
    groups_.distinct.visit([&](auto groups) {
      auto& labels = labels_.emplace<Vector<decltype(GroupedResult::label(groups[0]))>>();
      for (const auto group : groups) labels.push_back(GroupedResult::label(group));
    });
    inner_ = sweep_clean_events(operation.inner(), events.take(grouping.rows));
  }

  Column run(const Operation& operation, Ranges ranges) const override {
    const Shares shares = split(ranges);
    Vector<Row> sizes;  // Of the shares, if holes may leave some empty.
    const Column results =
        run_inner(operation.inner(), shares, ranges.holes ? ranges.holes->list() : std::span<const Hole>(), sizes);
    ColumnBuilder out(Form::kEncoded, ranges.size());
    GroupedResult grouped(operation, out);
    out.buffer().reserve(shares.groups.size() * kTypicalEntryBytes);
    std::visit(
        [&](const auto& labels) {
          for (size_t share = 0; const size_t end : shares.window_ends) {
            for (; share < end; ++share) {
              if (sizes.empty() || sizes[share] > 0) grouped.add(labels[shares.groups[share]], results, share);
            }
            grouped.end_row();
          }
        },
        labels_);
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
    size_t count = 0;
    const auto resize = [&](size_t size) {
      if (size >= IdSet::kNone) throw DataError("one key's results have over 4 billion entries");
      for (Vector<Row>* rows : {&shares.groups, &shares.begin, &shares.end}) rows->resize(size);
    };
    const auto emit = [&](size_t window) {
      const size_t most = count + std::min<size_t>(ends.size(), ranges.end[window] - ranges.begin[window]);
      if (most > shares.groups.size()) resize(std::max(2 * most, 4 * ranges.size()));
      counts.present().for_each([&](Row group) {
        shares.groups[count] = group;
        shares.begin[count] = ends[group] - counts[group];
        shares.end[count++] = ends[group];
      });
      shares.window_ends[window] = count;
    };
    slide_whole_ranges(ranges, add, [&](Row event) { counts.remove(groups_.ids[event]); }, emit);
    resize(count);
    return shares;
  }

  // The holes among the regrouped events, for the shares in the order of their groups.
  Vector<Hole> regroup(std::span<const Hole> holes, const Shares& shares, const Grouping& by_group) const {
    Vector<Row> groups(holes.size());
    std::ranges::transform(holes, groups.begin(), [&](Hole hole) { return groups_.ids[hole.event]; });
    Vector<Hole> regrouped;
    regrouped.reserve(holes.size());
    Row first = 0;  // Holes are filled soon after one another, so each search starts from the one before.
    for (const Row index : group_rows(groups, by_group.group_count()).rows) {
      const auto [event, until] = holes[index];
      const size_t share = until == 0 ? 0 : shares.window_ends[until - 1];
      const Row begin = by_group.starts[groups[index]];
      const std::span<const Row> own = by_group.group(groups[index]);
      first = begin + static_cast<Row>(gallop(own, std::max(first, begin) - begin, share));
      regrouped.push_back({.event = places_[event], .until = first});
    }
    return regrouped;
  }

  Column run_inner(const Operation& operation, const Shares& shares, std::span<const Hole> holes,
                   Vector<Row>& sizes) const {
    if (!inner_->slides() && holes.empty()) return inner_->run(operation, {.begin = shares.begin, .end = shares.end});
    if (shares.groups.empty()) return {};
    const Grouping by_group = group_rows(shares.groups, groups_.distinct.size());
    const Vector<Row> begin = take(shares.begin, by_group.rows);
    const Vector<Row> end = take(shares.end, by_group.rows);
    const RangesWithHoles inner({.begin = begin, .end = end}, regroup(holes, shares, by_group));
    const Vector<Row> places = invert(by_group.rows);
    if (!holes.empty()) {
      sizes.resize(places.size());
      std::ranges::transform(places, sizes.begin(), [all = inner.ranges().sizes](Row place) { return all[place]; });
    }
    return take(inner_->run(operation, inner.ranges()), places);
  }

  Numbering groups_;
  std::variant<Vector<Word>, Vector<std::string>> labels_;
  Vector<Row> places_;  // Of each event among the regrouped ones.
  std::unique_ptr<Sweep> inner_;
};

}  // namespace

std::unique_ptr<Sweep> sweep_groups(const Operation& operation, const Events& events) {
  return std::make_unique<GroupedSweep>(operation, events);
}

}  // namespace tilesaw
