#pragma once

#include "tiling/lane.h"

namespace tilesaw {

// A tile has no event outside its span, which runs up to whatever comes next: the distant future if nothing does.
struct TracedTile {
  Instant start;
  Instant end;
  Bytes bytes;
};

// The tiles that a read takes from a stretch of this track.
std::vector<TracedTile> trace_stretch(Track track, const Stretch& stretch, size_t column);

// All that a read merges for one window of one lane, oldest first. It points into the key's record and head.
struct WindowTrace {
  void add_recent(const Recent& recent, const Cover& cover, size_t column);

  std::vector<TracedTile> compacted;
  std::vector<TracedTile> settled;
  std::vector<TracedTile> subtotals;
  std::vector<EventRows> events;
};

}  // namespace tilesaw
