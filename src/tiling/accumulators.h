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
    for (const TimedRow& event : events.index) add(event.time, events.row(event));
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
  void add(Instant time, EventRow row) {
    const auto& [operation, value, bucket, sequence] = *lane_;
    if ((value && !row.has(*value)) || (bucket && !row.has(*bucket))) return;
    is_empty_ = false;
    Event event{.time = time,
                .sequence = sequence ? row.bytes(*sequence) : Bytes(),
                .bucket = bucket ? row.bytes(*bucket) : Bytes()};
    const bool is_word = operation->input.form() == Form::kWord;
    if (operation->lists == Lists::kWhole) {
      if (value) is_word ? void(event.word = row.word(*value)) : void(event.bytes = row.bytes(*value));
      return tile_->add(event);
    }
    for (TileReader elements(row.bytes(*value)); !elements.at_end();) {
      event.position = static_cast<Word>(elements.read_size());
      is_word ? void(event.word = elements.read_value<Word>()) : void(event.bytes = elements.read_value<Bytes>());
      tile_->add(event);
    }
  }

  const Lane::Definition* lane_;
  std::unique_ptr<Tile> tile_;
  bool is_empty_ = true;
};

}  // namespace tilesaw
