#pragma once

#include "value/batch.h"

namespace tilesaw {

enum class Strictness : uint8_t {
  kValue,     // The same value: "007" may become 7, and a double a float.
  kIdentity,  // For keys: different values stay different, and none may have been rounded before.
};

// Throws RowError for the first value that `type` cannot hold. An array that differs only in layout is returned as is.
Array convert(const Array& array, const Type& type, Strictness strictness);

// A value as a message shows it.
std::string quote_value(const Array& array, size_t row);

}  // namespace tilesaw
