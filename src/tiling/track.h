#pragma once

#include "base/memory.h"
#include "tiling/parts.h"
#include "time/instant.h"

namespace tilesaw {

// Some neighbouring pieces of a track.
struct Stretch {
  Parts pieces;
  Row begin = 0;
  Row end = 0;
  Row pivot = 0;

  bool empty() const { return begin >= end; }

  // Calls `visit` with tiles of one lane that together hold each of the stretch's events once.
  template <class Visit>
  void for_each_tile(size_t column, Visit visit) const {
    for (Row piece = begin; piece < end;) {
      const Parts tiles(pieces.start(piece));
      visit(tiles[column]);
      piece = tiles.is_flagged(column) ? pivot : piece + 1;
    }
  }
};

// One key's tiles for one window, used in place. Time is cut wherever an edge of the window can fall, into pieces that
// each have a tile for every lane. The window's end never falls before the pivot, so a piece before it may hold all the
// events from its start to the pivot, and is then flagged. Small tiles always do, and a read takes just one.
class Track {
 public:
  struct Header {
    Row size = 0;
    Row pivot = 0;
  };

  explicit Track(Bytes bytes = {})
      : header_(bytes.empty() ? Header() : load_unaligned<Header>(bytes.data())),
        starts_(bytes.empty() ? nullptr : bytes.data() + sizeof(Header)) {}

  Row size() const { return header_.size; }
  Row pivot() const { return header_.pivot; }
  Instant start(Row piece) const { return load_unaligned<Instant>(starts_ + piece * sizeof(Instant)); }
  Parts pieces() const { return Parts(starts_ + size() * sizeof(Instant)); }

  Row count_before(Instant time) const {
    if (size() == 0 || start(0) >= time) return 0;
    if (start(size() - 1) < time) return size();
    Row last = 0;
    for (Row left = size(); left > 1; left -= left / 2) last += (start(last + left / 2) < time) * (left / 2);
    return last + 1;
  }

  Stretch between(Instant from, Instant to) const {
    return {.pieces = pieces(), .begin = count_before(from), .end = count_before(to), .pivot = pivot()};
  }

 private:
  Header header_;
  const char* starts_;
};

// A key's record is its tracks, or is empty.
inline Bytes track_in(Bytes record, size_t index) { return record.empty() ? Bytes() : Parts(record.data())[index]; }

}  // namespace tilesaw
