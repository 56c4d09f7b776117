#include "tiling/lane.h"

#include "aggregate/count.h"
#include "aggregate/extreme.h"
#include "aggregate/sums.h"
#include "base/vectorize.h"
#include "tiling/accumulators.h"
#include "tiling/frequency_reader.h"
#include "tiling/recent_parts.h"

namespace tilesaw {
namespace {

// A tile reaches the pivot once the pieces since the last such one would take about as long to merge as it does. So
// a read merges little more than a tile's worth, and a track of large tiles takes room in proportion to its events.
constexpr size_t kBytesPerEvent = 128;
constexpr size_t kAlwaysSmall = 128;

// Makes the tiles of the pieces before the pivot, newest first.
template <class Accumulator>
class SuffixBuilder {
 public:
  SuffixBuilder(const Lane::Definition& lane, const Lane::Rebuild& plan, size_t column)
      : plan_(plan), column_(column), own_(lane), total_(lane), fresh_(lane) {}

  // Returns whether the tile reaches the pivot.
  bool save(Row old_begin, Row old_end, EventRows events, TileWriter& out) {
    const bool has_suffix = old_begin < std::min(old_end, plan_.old.pivot());
    const bool was_total = has_suffix && old_piece(old_begin).is_flagged(column_);
    weight_ += kBytesPerEvent * events.size();
    for (Row piece = old_begin; piece < old_end; ++piece) weight_ += kBytesPerEvent + old_piece(piece)[column_].size();
    const bool is_total = was_total || weight_ + kAlwaysSmall >= total_size_;

    if (is_total && plan_.old.size() == 0) {
      total_.add(events);
    } else {
      own_.clear();
      own_.add(events);
      for (Row piece = old_begin + has_suffix; piece < old_end; ++piece) own_.add(old_piece(piece)[column_]);
      if (plan_.old.pivot() > 0) fresh_.add(own_);
      if (was_total) total_.clear();
      if (has_suffix) (was_total ? total_ : own_).add(old_piece(old_begin)[column_]);
      total_.add(was_total ? fresh_ : own_);
    }
    const size_t start = out.buffer().size();
    (is_total ? total_ : own_).save(out);
    if (is_total) std::tie(total_size_, weight_) = std::pair(out.buffer().size() - start, 0);
    return is_total;
  }

 private:
  Parts old_piece(Row piece) const { return Parts(plan_.old.pieces().start(piece)); }

  const Lane::Rebuild& plan_;
  size_t column_;
  Accumulator own_;
  Accumulator total_;  // From the last piece to the pivot.
  Accumulator fresh_;  // The share of that which the old track's totals lack.
  size_t total_size_ = 0;
  size_t weight_ = 0;
};

template <class Accumulator>
TILESAW_VECTORIZED void build_tiles(const Lane::Definition& lane, const Lane::Rebuild& plan, size_t column,
                                    TileWriter& out, std::span<Lane::Written> written) {
  SuffixBuilder<Accumulator> suffixes(lane, plan, column);
  for (size_t i = plan.pieces.size(); i-- > 0;) {
    const Row old_begin = i ? plan.pieces[i - 1].old_end : plan.old_begin;
    const Row old_end = plan.pieces[i].old_end;
    const EventRows events = plan.events.between(i ? plan.pieces[i - 1].event_end : 0, plan.pieces[i].event_end);
    const size_t offset = out.buffer().size();
    bool reaches_pivot = false;
    if (i < plan.pivot) {
      reaches_pivot = suffixes.save(old_begin, old_end, events, out);
    } else {
      Accumulator own(lane);
      own.add(events);
      for (Row piece = old_begin; piece < old_end; ++piece) own.add(Parts(plan.old.pieces().start(piece))[column]);
      own.save(out);
    }
    written[i] = {.offset = offset, .size = out.buffer().size() - offset, .reaches_pivot = reaches_pivot};
  }
}

template <class Accumulator>
void add_recent(const Recent& recent, const Cover& cover, size_t column, Accumulator& tile) {
  for_each_recent_part(
      recent, cover, column, [&](EventRows events) { tile.add(events); },
      [&](const Subtotal& /*subtotal*/, Bytes bytes) { tile.add(bytes); });
}

template <class Accumulator>
TILESAW_VECTORIZED void read_tiles(const Lane::Definition& lane, const Lane::Reading& reading, const Lane::Rows& rows) {
  const size_t covers_per_row = rows.covers.size() / rows.recent.size();
  Accumulator tile(lane);
  Accumulator recent_tile(lane);
  for (size_t row = 0; row < rows.recent.size(); ++row) {
    const Recent& recent = rows.recent[row];
    Row held_begin = 0;  // The events in `recent_tile`, which the next window often has too.
    Row held_end = 0;
    for (const Lane::Window& window : reading.windows) {
      const Cover& cover = rows.covers[row * covers_per_row + window.cover];
      tile.clear();
      const auto add = [&](Bytes bytes) { tile.add(bytes); };
      cover.compacted.for_each_tile(window.compacted_column, add);
      cover.settled.for_each_tile(window.settled_column, add);
      if (cover.begin < cover.end) {
        const bool can_grow = cover.begin == held_begin || (cover.begin < held_begin && recent.subtotals.empty());
        if (cover.end == held_end && can_grow) {
          recent_tile.add(recent.events.between(cover.begin, held_begin));
        } else {
          recent_tile.clear();
          add_recent(recent, cover, reading.subtotal_column, recent_tile);
        }
        std::tie(held_begin, held_end) = std::pair(cover.begin, cover.end);
        tile.add(recent_tile);
      }
      for (const Lane::Output& output : window.outputs) {
        ColumnBuilder& out = rows.builders[output.builder];
        try {
          tile.finish(*output.operation, out);
        } catch (const DataError&) {
          rows.overflows.emplace_back(output.builder, out.size());
          out.add_null();
        }
      }
    }
  }
}

template <class Accumulator, class Reader = Accumulator>
class LaneOf final : public Lane {
 public:
  explicit LaneOf(const Definition& definition) : lane_(definition) {}

  void build(const Rebuild& plan, size_t column, TileWriter& out, std::span<Written> written) const override {
    build_tiles<Accumulator>(lane_, plan, column, out, written);
  }

  void extend(std::span<const Bytes> earlier, EventRows events, TileWriter& out) const override {
    Accumulator tile(lane_);
    for (const Bytes bytes : earlier) tile.add(bytes);
    tile.add(events);
    tile.save(out);
  }

  void read(const Reading& reading, const Rows& rows) const override { read_tiles<Reader>(lane_, reading, rows); }

 private:
  Definition lane_;
};

template <class Concrete>
using InlineLane = LaneOf<InlineAccumulator<Concrete>>;

}  // namespace

std::unique_ptr<Lane> Lane::create(const Definition& definition) {
  const Operation& operation = *definition.operation;
  const State state = operation.info().state;
  if (!operation.bucketed && operation.lists == Lists::kWhole) {
    if (state == State::kCount) return std::make_unique<InlineLane<CountTile>>(definition);
    if (state == State::kFrequencies && operation.input.form() != Form::kWord) {
      return std::make_unique<LaneOf<BoxedAccumulator, FrequencyReader<Bytes>>>(definition);
    }
    if (operation.input.form() == Form::kWord) {
      if (state == State::kFrequencies)
        return std::make_unique<LaneOf<BoxedAccumulator, FrequencyReader<Word>>>(definition);
      if (state == State::kSum) return std::make_unique<InlineLane<SumsTile<1>>>(definition);
      if (state == State::kMin) return std::make_unique<InlineLane<ExtremeTile<Word, std::less<>>>>(definition);
      if (state == State::kMax) return std::make_unique<InlineLane<ExtremeTile<Word, std::greater<>>>>(definition);
    }
  }
  return std::make_unique<LaneOf<BoxedAccumulator>>(definition);
}

}  // namespace tilesaw
