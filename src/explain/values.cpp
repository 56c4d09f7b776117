#include "explain/values.h"

#include <arrow/type.h>

#include "aggregate/tile.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

JsonText finished(ColumnBuilder& only, const Type& type) { return json_text(to_arrow(only.finish(), type)); }

JsonText whole_value(EventRow row, size_t slot, const Type& type) {
  const Form form = ValueType::of(type).form();
  ColumnBuilder out(form, 1);
  form == Form::kWord ? out.add(row.word(slot)) : out.add(row.bytes(slot));
  return finished(out, type);
}

// Nulls at the end of the list are not kept.
JsonText list_value(Bytes packed, const ValueType& element) {
  ColumnBuilder out(Form::kEncoded, 1);
  size_t next = 0;
  for (TileReader elements(packed); !elements.at_end(); ++next) {
    for (const size_t position = elements.read_size(); next < position; ++next) out.buffer().append(encoding::kNull);
    element.form() == Form::kWord ? encoding::append_item(out.buffer(), elements.read_value<Word>())
                                  : encoding::append_item(out.buffer(), elements.read_value<Bytes>(), element.form());
  }
  out.end_list();
  return finished(out, arrow::list(element.arrow));
}

}  // namespace

JsonText json_text(const Formatter& format, int64_t row) {
  ByteBuffer text;
  format(row, text);
  return JsonText(text.view());
}

JsonText json_text(const Array& array) { return json_text(json_formatter(array), 0); }

Explanation::Value value_of_tile(const Operation& operation, Bytes tile) {
  const auto state = Tile::from_bytes(operation, tile);
  ColumnBuilder out(operation.result_form(), 1);
  try {
    state->finish(operation, out);
  } catch (const DataError& error) {
    return {.unavailable = error.what()};  // Other tiles may bring the sum back into range.
  }
  return {.json = finished(out, operation.result_type())};
}

Explanation::Event describe_event(const Layout& layout, const Feature& feature, Instant time, EventRow row) {
  const auto value_in = [&](Slot::Holds holds, size_t input, const ValueType& type) -> JsonText {
    const auto contents = [](const Slot& slot) { return std::pair(slot.holds, slot.input); };
    const size_t slot = std::ranges::find(layout.slots, std::pair(holds, input), contents) - layout.slots.begin();
    if (!row.has(slot)) return "null";
    return holds == Slot::Holds::kInput ? whole_value(row, slot, type.arrow) : list_value(row.bytes(slot), type);
  };
  Explanation::Event event{.time = time};
  const Operation& operation = feature.operation;
  const auto holds = operation.lists == Lists::kWhole ? Slot::Holds::kInput : Slot::Holds::kElements;
  if (feature.input) event.value = value_in(holds, *feature.input, operation.input);
  if (feature.bucket) event.bucket = value_in(Slot::Holds::kInput, *feature.bucket, ValueType::of(arrow::utf8()));
  return event;
}

}  // namespace tilesaw
