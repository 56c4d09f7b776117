#pragma once

#include <span>

#include "value/column.h"
#include "value/type.h"

namespace tilesaw {

// The array in its plain type.
Array to_plain(const Array& array);

// NaN becomes null, except inside a list or struct. Text is not copied.
Column from_arrow(const Array& array);

// One value for each row of several columns: equal for equal rows, and null where any part is.
Column combine(std::vector<Column> parts, size_t rows);

}  // namespace tilesaw
