#pragma once

#include "aggregate/tile.h"
#include "tiling/lane.h"

namespace tilesaw {

// These two give tiles one shape for lanes to work with: they take rows of events, and other tiles' bytes.

// For the small, common tiles of words, with no call or allocation.
template <class Concrete>
class InlineAccumulator {
 public:
  explicit InlineAccumulator(const Lane::Definition& lane) : lane_(&lane), tile_(*lane.operation) {}

  void clear() { tile_ = Concrete(*lane_->operation); }
  void add(EventRows events) {
    for (const TimedRow& event : events.index) {
      const EventRow row = events.row(event);
      if (!lane_->value) {
        tile_.add(Word{0});
      } else if (row.has(*lane_->value)) {
        tile_.add(row.word(*lane_->value));
      }
    }
  }
  void add(Bytes tile) {
    TileReader in(tile);
    Concrete other(*lane_->operation);
    other.load(in);
    tile_.merge(other);
  }
  void add(const InlineAccumulator& other) { tile_.merge(other.tile_); }

  void save(TileWriter& out) const { tile_.save(out); }
  void finish(const Operation& operation, ColumnBuilder& out) const { tile_.finish(operation, out); }

 private:
  const Lane::Definition* lane_;
  Concrete tile_;
};

// For any tile.
class BoxedAccumulator {
 public:
  explicit BoxedAccumulator(const Lane::Definition& lane) : lane_(&lane), tile_(Tile::create(*lane.operation)) {}

  void clear() {
    if (!std::exchange(is_empty_, true)) tile_ = Tile::create(*lane_->operation);
  }
  void add(EventRows events) {
    const Operation& operation = *lane_->operation;
    const State state = operation.info().state;
    // The first and last family is given its best events first, and past `k` of them only ties can matter.
    const bool is_reversed = state == State::kLatest || state == State::kLatestDistinct;
    const bool needs_few = (state == State::kEarliest || state == State::kLatest) && !operation.is_grouped();
    size_t added = 0;
    for (Instant last = 0; events.size() > 0;) {
      const TimedRow& event = is_reversed ? events.index.back() : events.index.front();
      if (needs_few && added >= operation.k && event.time != last) return;
      last = event.time;
      added += add(event.time, events.row(event));
      events = events.between(!is_reversed, events.size() - is_reversed);
    }
  }
  void add(Bytes tile) {
    TileReader in(tile);
    if (std::exchange(is_empty_, false)) return tile_->load(in);
    const auto other = Tile::create(*lane_->operation);
    other->load(in);
    tile_->merge(*other);
  }
  void add(const BoxedAccumulator& other) {
    if (other.is_empty_) return;
    is_empty_ = false;
    tile_->merge(*other.tile_);
  }

  void save(TileWriter& out) const { tile_->save(out); }
  void finish(const Operation& operation, ColumnBuilder& out) const { tile_->finish(operation, out); }

 private:
  // Returns how many values the row had.
  size_t add(Instant time, EventRow row) {
    const auto& [operation, value, bucket, sequence] = *lane_;
    if ((value && !row.has(*value)) || (bucket && !row.has(*bucket))) return 0;
    is_empty_ = false;
    Event event{.time = time,
                .sequence = sequence ? row.bytes(*sequence) : Bytes(),
                .bucket = bucket ? row.bytes(*bucket) : Bytes()};
    const bool is_word = operation->input.form() == Form::kWord;
    if (operation->lists == Lists::kWhole) {
      if (value) is_word ? void(event.word = row.word(*value)) : void(event.bytes = row.bytes(*value));
      tile_->add(event);
      return 1;
    }
    size_t count = 0;
    for (TileReader elements(row.bytes(*value)); !elements.at_end(); ++count) {
      event.position = static_cast<Word>(elements.read_size());
      is_word ? void(event.word = elements.read_value<Word>()) : void(event.bytes = elements.read_value<Bytes>());
      tile_->add(event);
    }
    return count;
  }

  const Lane::Definition* lane_;
  std::unique_ptr<Tile> tile_;
  bool is_empty_ = true;
};

}  // namespace tilesaw
