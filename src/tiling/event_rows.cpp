#include "tiling/event_rows.h"

#include "aggregate/tile_bytes.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

Column pack_elements(const Column& lists, const Type& element_type) {
  const Elements elements = list_elements(lists, element_type);
  ColumnBuilder out(Form::kText, lists.size());
  TileWriter packed;
  for (size_t row = 0; row < lists.size(); ++row) {
    packed.buffer().clear();
    for (Row element = elements.starts[row]; element < elements.starts[row + 1]; ++element) {
      if (!elements.values.is_valid(element)) continue;
      packed.write_size(element - elements.starts[row]);
      elements.values.visit([&](auto values) { packed.write_value(values[element]); });
    }
    out.add(packed.buffer().view());
  }
  return out.finish();
}

Column as_items(const Column& values) {
  ColumnBuilder out(Form::kText, values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    values.append_item(row, out.buffer());
    out.end_value();
  }
  return out.finish();
}

}  // namespace

EventBuffer::EventBuffer(std::span<const Slot> slots, std::span<const Column> inputs,
                         const std::optional<Column>& sequence, std::span<const Row> order,
                         std::span<const Instant> times)
    : index_(order.size()) {
  std::vector<Column> columns;
  const size_t fixed = EventRow::offset_of(slots.size());
  size_t total = fixed * order.size();
  for (const Slot& slot : slots) {
    const bool is_sequence = slot.holds == Slot::Holds::kSequence;
    Column column = take(is_sequence ? sequence.value() : inputs[slot.input], order);
    if (slot.holds != Slot::Holds::kInput) {
      column = is_sequence ? as_items(column) : pack_elements(column, slot.element_type);
    }
    total += column.total_bytes();
    columns.push_back(std::move(column));
  }

  char* const base = rows_.extend(total);
  char* next = base;
  for (size_t i = 0; i < order.size(); ++i) {
    char* const row = std::exchange(next, next + fixed);
    for (size_t slot = 0; const Column& column : columns) {
      char* const place = row + EventRow::offset_of(slot++);
      *place = static_cast<char>(column.is_valid(i));
      if (column.form == Form::kWord) {
        store_unaligned(place + 1, column.words[i]);
      } else {
        const Bytes bytes = column.bytes[i];
        store_unaligned(place + 1,
                        EventRow::Span{static_cast<uint32_t>(next - row), static_cast<uint32_t>(bytes.size())});
        next = copy_bytes(bytes, next);
      }
    }
    store_unaligned(row, static_cast<uint32_t>(next - row));
    index_[i] = {.time = times[i], .offset = static_cast<size_t>(row - base)};
  }
}

}  // namespace tilesaw
