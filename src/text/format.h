#pragma once

#include <functional>

#include "base/byte_buffer.h"
#include "value/type.h"

namespace tilesaw {

// Appends one row of an array, which it keeps alive.
using Formatter = std::function<void(int64_t row, ByteBuffer& out)>;

// For rows that are not null. Times are ISO 8601, doubles read back to the bit, and lists, structs and maps are JSON.
Formatter text_formatter(const Array& array);

// Maps are objects. Infinities and NaN are strings.
Formatter json_formatter(const Array& array);

void append_json_string(std::string_view text, ByteBuffer& out);

}  // namespace tilesaw
