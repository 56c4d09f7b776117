#include "tiling/window_trace.h"

#include "tiling/recent_parts.h"

namespace tilesaw {

std::vector<TracedTile> trace_stretch(Track track, const Stretch& stretch, size_t column) {
  std::vector<TracedTile> tiles;
  Row piece = stretch.begin;
  stretch.for_each_tile(column, [&](Bytes tile) {
    // The pieces that a tile stands for are passed over, so its address tells which one it is in.
    while (Parts(stretch.pieces.start(piece)).start(column) != tile.data()) ++piece;
    if (!tiles.empty()) tiles.back().end = track.start(piece);
    tiles.push_back({.start = track.start(piece), .end = kDistantFuture, .bytes = tile});
  });
  return tiles;
}

void WindowTrace::add_recent(const Recent& recent, const Cover& cover, size_t column) {
  if (cover.begin >= cover.end) return;
  const std::span<const TimedRow> index = recent.events.index;
  const auto add_subtotal = [&](const Subtotal& subtotal, Bytes tile) {
    const Instant next = subtotal.end < index.size() ? index[subtotal.end].time : kDistantFuture;
    subtotals.push_back(
        {.start = index[subtotal.begin].time, .end = std::max(next, index[subtotal.end - 1].time + 1), .bytes = tile});
  };
  for_each_recent_part(recent, cover, column, [&](EventRows run) { events.push_back(run); }, add_subtotal);
  std::ranges::reverse(subtotals);
  std::ranges::reverse(events);
}

}  // namespace tilesaw
