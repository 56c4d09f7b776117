#include "skew/findings.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/ranges.h>

#include "base/figures.h"

namespace tilesaw {

void Findings::Points::add(double served, double backfilled) {
  if (offered++ % stride != 0) return;
  kept.emplace_back(served, backfilled);
  if (kept.size() < kMost) return;
  kept = kept | std::views::stride(2) | std::ranges::to<std::vector>();
  stride *= 2;
}

std::string Findings::Feature::causes() const {
  std::vector<std::string> parts;
  for (size_t cause = 0; cause < kCauses.size(); ++cause) {
    const size_t count = by_cause[cause];
    if (count > 0) parts.push_back(count == mismatches() ? kCauses[cause] : format_count(count) + ' ' + kCauses[cause]);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void Findings::Period::add(const Period& other) {
  vectors += other.vectors;
  mismatched += other.mismatched;
  plain_differs += other.plain_differs;
}

Findings::Feature& Findings::Service::feature(const std::string& name) {
  const auto found = std::ranges::find(features, name, &Feature::name);
  return found == features.end() ? features.emplace_back(Feature{.name = name}) : *found;
}

void Findings::Service::count(Instant served_at, const Period& vector) {
  total.add(vector);
  periods[floor_to(served_at, period_length)].add(vector);
  while (std::cmp_greater_equal((periods.rbegin()->first - periods.begin()->first) / period_length, kMostPeriods)) {
    period_length *= 2;
    for (const auto& [start, period] : std::exchange(periods, {})) periods[floor_to(start, period_length)].add(period);
  }
}

bool Findings::passes() const {
  return std::ranges::all_of(services | std::views::values, [&](const Service& service) {
    return std::ranges::none_of(service.features, [&](const Feature& feature) { return exceeds(feature); });
  });
}

std::string Findings::verdict() const {
  size_t compared = 0;
  size_t mismatches = 0;
  size_t failing = 0;
  for (const Service& service : services | std::views::values) {
    for (const Feature& feature : service.features) {
      compared += feature.compared;
      mismatches += feature.mismatches();
      failing += exceeds(feature);
    }
  }
  if (mismatches == 0) return fmt::format("Passed: all {} served values equal the backfill", format_count(compared));
  return fmt::format("{}: {} of {} served values mismatch, and {} over the threshold of {}",
                     passes() ? "Passed" : "Failed", format_count(mismatches), format_count(compared),
                     failing == 1 ? "1 feature is" : fmt::format("{} features are", failing), format_share(threshold));
}

}  // namespace tilesaw
