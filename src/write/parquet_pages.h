#pragma once

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "value/type.h"

namespace tilesaw {

// The body of a data page (version 1): repetition and definition levels, then values in the PLAIN encoding.
struct PlainPage {
  std::shared_ptr<arrow::Buffer> bytes;
  int32_t levels = 0;
};

// Whether `encode_plain_pages` takes a nullable column of this type. Features mostly are such columns, and Arrow's
// own writer spends several times as long on them.
bool has_plain_pages(const arrow::DataType& type);

// One page for each of the column's leaves. The array has rows, and its null lists have no elements.
std::vector<PlainPage> encode_plain_pages(const arrow::Array& array);

}  // namespace tilesaw
