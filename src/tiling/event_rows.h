#pragma once

#include <span>

#include "time/instant.h"
#include "value/column.h"
#include "value/type.h"

namespace tilesaw {

// One of the values that an event's row holds.
struct Slot {
  enum class Holds : uint8_t { kInput, kElements, kSequence };

  Holds holds = Holds::kInput;
  size_t input = 0;   // Among the view's.
  Type element_type;  // The row has the list's elements that are not null, each after its position.
};

// An event as a few neighbouring bytes: its size, and for each slot whether it has a value and then a word. The word
// of a slot that holds bytes says where in the row they are.
class EventRow {
 public:
  struct Span {
    uint32_t offset;
    uint32_t size;
  };

  static constexpr size_t offset_of(size_t slot) { return sizeof(uint32_t) + slot * (1 + sizeof(Word)); }

  explicit EventRow(const char* data) : data_(data) {}

  Bytes whole() const { return {data_, load_unaligned<uint32_t>(data_)}; }
  bool has(size_t slot) const { return data_[offset_of(slot)]; }
  Word word(size_t slot) const { return load_unaligned<Word>(data_ + offset_of(slot) + 1); }
  Bytes bytes(size_t slot) const {
    const auto span = std::bit_cast<Span>(word(slot));
    return {data_ + span.offset, span.size};
  }

 private:
  const char* data_;
};

struct TimedRow {
  Instant time;
  size_t offset;
};

// One key's events, by time.
struct EventRows {
  std::span<const TimedRow> index;
  const char* rows = nullptr;

  size_t size() const { return index.size(); }
  EventRow row(const TimedRow& event) const { return EventRow(rows + event.offset); }
  EventRows between(size_t begin, size_t end) const { return {index.subspan(begin, end - begin), rows}; }

  size_t count_before(Instant time) const {
    if (index.empty() || index.back().time < time) return size();
    if (index.front().time >= time) return 0;
    return std::ranges::lower_bound(index, time, {}, &TimedRow::time) - index.begin();
  }
};

// Owns the rows of many keys.
class EventBuffer {
 public:
  // Takes the rows in `order` from a view's inputs. `times` are in that order already.
  EventBuffer(std::span<const Slot> slots, std::span<const Column> inputs, const std::optional<Column>& sequence,
              std::span<const Row> order, std::span<const Instant> times);

  EventRows between(size_t begin, size_t end) const {
    return EventRows{index_, rows_.view().data()}.between(begin, end);
  }

 private:
  Vector<TimedRow> index_;
  ByteBuffer rows_;
};

}  // namespace tilesaw
