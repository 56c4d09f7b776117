#include "offline/evaluate.h"

#include <map>
#include <ranges>

#include "base/parallel.h"

namespace tilesaw {
namespace {

// Where each query's windows begin and end. Most bounds serve many features.
class WindowRanges {
 public:
  WindowRanges(const Timeline& timeline, std::span<const Feature* const> features, std::span<const Evaluated> runs) {
    for (const Evaluated& run : runs) holes_[run.first_query] = timeline.holes(run.first_query, run.query_count);
    for (const Feature* feature : features) {
      for (const Window& window : feature->definition->windows) {
        const Bounds bounds = window.bounds();
        for (const std::optional<Bound>& bound : {bounds.start, std::optional(bounds.end)}) {
          if (!positions_.contains(bound)) positions_.emplace(bound, timeline.positions(bound));
        }
      }
    }
  }

  Ranges of(const Window& window, const Evaluated& run) const {
    const Bounds bounds = window.bounds();
    const auto part = [&](std::optional<Bound> bound) {
      return std::span(positions_.at(bound)).subspan(run.first_query, run.query_count);
    };
    return {.begin = part(bounds.start), .end = part(bounds.end), .holes = holes_.at(run.first_query)};
  }

 private:
  std::map<std::optional<Bound>, Vector<Row>> positions_;
  std::map<size_t, Vector<Hole>> holes_;  // By the first query of their run.
};

Column evaluate_feature(const Sweep& sweep, const Feature& feature, const WindowRanges& ranges, const Evaluated& run) {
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
          results[run].features[i] = evaluate_feature(*sweep, *features[i], ranges, results[run]);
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
