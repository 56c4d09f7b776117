#pragma once

#include "tiling/record_builder.h"

namespace tilesaw {

// One key's events since the cutoff. A quiet key keeps them as they are. A busy key's old events settle into a record,
// like compaction's, and those after them get subtotals: so a read does little work at any time that it may ask for.
class KeyHead {
 public:
  // What the heads of one view share. For one thread at a time.
  struct Workshop {
    const Layout& layout;
    Instant last_edge;
    Instant now;
    std::optional<Duration> lookback;  // None if nothing may settle.
    RecordBuilder records{layout};
    TileWriter scratch;
  };

  void add(EventRows events, Workshop& workshop);

  // These last until the next `add`.
  Bytes settled() const { return busy_ ? Bytes(busy_->settled) : Bytes(); }
  Recent recent() const {
    const EventRows events{index_, rows_.data()};
    return busy_ ? Recent{events, busy_->subtotals, busy_->subtotal_tiles.data()} : Recent{events};
  }

  // Reads before this leading edge would not be exact.
  Instant first_edge() const { return busy_ ? busy_->first_edge : kDistantPast; }

 private:
  struct Busy {
    std::string settled;
    Instant first_edge = kDistantPast;
    std::vector<Subtotal> subtotals;  // By their ends. Those within one hop all begin together.
    std::string subtotal_tiles;
    Row open_hop = 0;  // The first event of the hop in which the next subtotal may be.
  };

  // Returns the first position that changed.
  size_t insert(EventRows events);
  void settle_if_due(Workshop& workshop);
  void forget_subtotals_after(size_t position);
  void add_subtotals(Workshop& workshop);
  void add_subtotal(Row end, Workshop& workshop);

  std::vector<TimedRow> index_;
  std::vector<char> rows_;
  std::unique_ptr<Busy> busy_;
};

}  // namespace tilesaw
