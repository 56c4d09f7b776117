#include "online/recent_times.h"

namespace tilesaw {

void RecentTimes::add(std::span<const Instant> times) {
  const auto held = std::ssize(times_);
  std::unique_copy(std::ranges::upper_bound(times, first_known()), times.end(), std::back_inserter(times_));
  const auto added = times_.begin() + held;
  if (added == times_.end()) return;
  std::inplace_merge(std::upper_bound(times_.begin(), added, *added), added, times_.end());

  if (!lookback_ || times_.size() < forget_at_) return;
  const auto needed = std::ranges::upper_bound(times_, std::min(wall_clock(), times_.back()) - *lookback_);
  if (needed != times_.begin()) times_.erase(times_.begin(), needed - 1);
  times_.erase(std::ranges::unique(times_).begin(), times_.end());
  forget_at_ = 2 * times_.size() + kAlwaysKept;
}

std::optional<Instant> RecentTimes::watermark(Instant time) const {
  if (time < first_known()) return std::nullopt;
  const Instant newest = time >= times_.back() ? times_.back() : std::ranges::upper_bound(times_, time)[-1];
  return newest == kDistantPast ? std::nullopt : std::optional(newest);
}

}  // namespace tilesaw
