#include "offline/evaluate.h"

#include <map>
#include <ranges>
#include <set>

#include "base/parallel.h"

namespace tilesaw {
namespace {

// Where each query's windows begin and end, and what they lack. Most bounds serve many features.
class WindowRanges {
 public:
  WindowRanges(const Timeline& timeline, std::span<const Feature* const> features, std::span<const Evaluated> runs)
      : runs_(runs.size()) {
    std::set<Bounds> windows;
    for (const Feature* feature : features) {
      for (const Window& window : feature->definition->windows) windows.insert(window.bounds());
    }
    for (const Bounds& bounds : windows) {
      for (const std::optional<Bound>& bound : {bounds.start, std::optional(bounds.end)}) {
        if (!positions_.contains(bound)) positions_.emplace(bound, timeline.positions(bound));
      }
    }
    parallel_for(runs.size(), [&](size_t run) {
      const auto holes = timeline.holes(runs[run].first_query, runs[run].query_count);
      const auto part = [&](std::optional<Bound> bound) {
        return std::span<const Row>(positions_.at(bound)).subspan(runs[run].first_query, runs[run].query_count);
      };
      for (const Bounds& bounds : windows)
        runs_[run].try_emplace(bounds, Ranges{.begin = part(bounds.start), .end = part(bounds.end)}, holes);
    });
  }

  Ranges of(const Window& window, size_t run) const { return runs_[run].at(window.bounds()).ranges(); }

 private:
  std::map<std::optional<Bound>, Vector<Row>> positions_;
  std::vector<std::map<Bounds, RangesWithHoles>> runs_;
};

Column evaluate_feature(const Sweep& sweep, const Feature& feature, const WindowRanges& ranges, size_t run) {
  std::vector<Column> windows;
  for (const Window& window : feature.definition->windows) {
    stop_if_cancelled();
    windows.push_back(sweep.run(feature.operation, ranges.of(window, run)));
  }
  return feature.definition->is_series ? zip_as_lists(windows) : std::move(windows[0]);
}

}  // namespace

std::vector<Evaluated> evaluate(const Timeline& timeline, std::span<const Feature* const> features, size_t runs,
                                std::string_view view) {
  std::vector<Evaluated> results;
  for (size_t run = 0; run < runs; ++run) {
    const size_t first = timeline.query_count() * run / runs;
    results.push_back({.first_query = first,
                       .query_count = timeline.query_count() * (run + 1) / runs - first,
                       .features = std::vector<Column>(features.size())});
  }
  std::map<decltype(features[0]->state()), std::vector<size_t>> by_state;
  for (size_t i = 0; i < features.size(); ++i) by_state[features[i]->state()].push_back(i);

  const WindowRanges ranges(timeline, features, results);
  const auto evaluate_state = [&](const std::vector<size_t>& sharers) {
    const Feature& first = *features[sharers[0]];
    const auto sweep = Sweep::create(first.operation, timeline.events(first));
    parallel_for(runs, [&](size_t run) {
      for (const size_t i : sharers) {
        try {
          results[run].features[i] = evaluate_feature(*sweep, *features[i], ranges, run);
        } catch (const DataError& error) {
          throw DataError("feature {}__{}: {}", view, features[i]->definition->name, error.what());
        }
      }
    });
  };
  const std::vector<std::vector<size_t>> states = by_state | std::views::values | std::ranges::to<std::vector>();
  if (runs > 1) {
    parallel_for(states.size(), [&](size_t state) { evaluate_state(states[state]); });
  } else {
    std::ranges::for_each(states, evaluate_state);
  }
  return results;
}

}  // namespace tilesaw
