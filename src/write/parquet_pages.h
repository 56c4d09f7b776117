#pragma once

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "value/type.h"

namespace tilesaw {

// A data page (version 1): repetition and definition levels, then values in the PLAIN encoding.
struct PlainPage {
  arrow::BufferVector body;  // In pieces, so that values can be written from where they are.
  int32_t levels = 0;

  int64_t size() const;
  // What precedes the body in the file, once that has been compressed to `stored_size`.
  std::shared_ptr<arrow::Buffer> header(int64_t stored_size) const;
};

// Whether `encode_plain_pages` takes a nullable column of this type. Features mostly are such columns, and Arrow's
// own writer spends several times as long on them.
bool has_plain_pages(const arrow::DataType& type);

// One page for each of the column's leaves. The array has rows, and its null lists have no elements.
std::vector<PlainPage> encode_plain_pages(const arrow::Array& array);

}  // namespace tilesaw
