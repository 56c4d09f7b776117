#pragma once

#include "explain/explanation.h"
#include "text/format.h"
#include "tiling/layout.h"

// The engine's values, tiles and events, as an explanation holds them.
namespace tilesaw {

JsonText json_text(const Formatter& format, int64_t row);
// Of the first row.
JsonText json_text(const Array& array);

// What a window would give if it held just this tile.
Explanation::Value value_of_tile(const Operation& operation, Bytes tile);

// What a feature of the layout's view takes from an event.
Explanation::Event describe_event(const Layout& layout, const Feature& feature, Instant time, EventRow row);

}  // namespace tilesaw
