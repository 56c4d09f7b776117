#pragma once

#include "tiling/window_reader.h"

// Records of finished values, for batch-only views: a part for each edge, which has a part for each feature.
namespace tilesaw::finished {

// Appends one row, as the part for one edge. The overflows are sorted.
void write(const FeatureValues& values, Row row, ByteBuffer& out);

struct Wanted {
  size_t column;  // Among the features that were written.
  Form form;
};

// `rows` are parts for one edge each. One that is empty gets the first row of `blank`.
FeatureValues read(std::span<const Bytes> rows, std::span<const Wanted> features, std::span<const Column> blank);

}  // namespace tilesaw::finished
