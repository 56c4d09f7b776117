#pragma once

#include <functional>

#include "base/byte_buffer.h"
#include "value/type.h"

namespace tilesaw {

// Appends one row of an array, which it keeps alive.
using Formatter = std::function<void(int64_t row, ByteBuffer& out)>;

// Where protobuf's JSON differs from ours.
struct JsonStyle {
  bool quotes_integers = false;
  bool lists_structs = false;  // As their values, in order.
};

// For rows that are not null. Times are ISO 8601, doubles read back to the bit, and lists, structs and maps are JSON.
Formatter text_formatter(const Array& array, JsonStyle style = {});

// Maps are objects. Infinities and NaN are strings.
Formatter json_formatter(const Array& array, JsonStyle style = {});

void append_integer(int64_t number, ByteBuffer& out);
void append_json_double(double number, ByteBuffer& out);
void append_json_string(std::string_view text, ByteBuffer& out);

}  // namespace tilesaw
