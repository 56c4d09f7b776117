#include "time/window.h"

namespace tilesaw {

Bounds Window::bounds() const {
  const Duration shift = closed == Closed::kRight ? 1 : 0;  // (a, b] is [a + 1, b + 1).
  const Grid grid(kind == WindowKind::kSliding ? 1 : hop);
  const bool exact_end = kind == WindowKind::kSawtooth && offset == 0;
  Bounds bounds{.end = {.behind = offset, .grid = exact_end ? Grid() : grid, .shift = shift}};
  // A hopping window's length is a multiple of its hop, so it makes no difference that this floors last.
  if (length) bounds.start = {.behind = offset + *length, .grid = grid, .shift = shift};
  return bounds;
}

std::optional<Duration> default_hop(WindowKind kind, std::optional<Duration> length) {
  if (!length) return kHour;
  for (const Duration hop : {kHour, 5 * kMinute, kMinute, 10 * kSecond, kSecond}) {
    if (hop * 10 <= *length && (kind != WindowKind::kHopping || *length % hop == 0)) return hop;
  }
  return std::nullopt;
}

}  // namespace tilesaw
