#include "offline/watermarks.h"

#include <algorithm>
#include <numeric>

#include "base/sort.h"
#include "value/column.h"

namespace tilesaw {
namespace {

constexpr size_t kStretch = 64;

// Bisects without branches, so that the searches for neighbouring rows overlap. The first time is not after `time`.
size_t last_not_after(std::span<const Instant> times, Instant time) {
  size_t found = 0;
  for (size_t left = times.size(); left > 1; left -= left / 2) found += (times[found + left / 2] <= time) * (left / 2);
  return found;
}

}  // namespace

void Watermarks::Sorted::index() {
  for (size_t first = 0; first < values.size(); first += kStretch) firsts.push_back(values[first]);
}

size_t Watermarks::Sorted::count_up_to(Instant value) const {
  if (firsts.empty() || value < firsts[0]) return 0;
  const size_t first = last_not_after(firsts, value) * kStretch;
  return first + 1 + last_not_after(std::span(values).subspan(first, std::min(kStretch, values.size() - first)), value);
}

void Watermarks::add(std::span<const Instant> times, const std::optional<Vector<Instant>>& arrivals) {
  const std::scoped_lock lock(mutex_);
  if (!arrivals) return void(std::ranges::unique_copy(times, std::back_inserter(times_.values)));
  times_.values.insert(times_.values.end(), times.begin(), times.end());
  arrivals_.insert(arrivals_.end(), arrivals->begin(), arrivals->end());
}

void Watermarks::seal() {
  if (arrivals_.empty()) {
    sort(times_.values);
  } else {
    Vector<Row> order(arrivals_.size());
    std::ranges::iota(order, 0);
    sort_by_key(times_.values, order);
    arrivals_ = take(arrivals_, order);
    earliest_.values.resize(arrivals_.size());
    std::inclusive_scan(arrivals_.rbegin(), arrivals_.rend(), earliest_.values.rbegin(),
                        [](Instant a, Instant b) { return std::min(a, b); });
    earliest_.index();
  }
  times_.index();
}

std::optional<Instant> Watermarks::at(Instant time, Instant known) const {
  size_t end = times_.count_up_to(time);
  if (!arrivals_.empty()) {
    // Unless events arrive before their time, this lands on the one that is wanted.
    end = std::min(end, earliest_.count_up_to(known));
    while (end > 0 && arrivals_[end - 1] > known) --end;
  }
  return end == 0 ? std::nullopt : std::optional(times_.values[end - 1]);
}

}  // namespace tilesaw
