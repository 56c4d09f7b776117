#pragma once

#include <functional>
#include <vector>

#include "value/type.h"

namespace parquet {
class ParquetFileReader;
}

namespace tilesaw {

// Gives the next so many rows of a column.
using ColumnStream = std::function<Array(int64_t rows)>;

// Reads a top-level column of 64-bit numbers or times that has no nulls, straight into its arrays; Arrow's reader
// copies such a column twice more. Gives nothing for any other column. The file outlives the stream.
ColumnStream stream_dense_column(parquet::ParquetFileReader& file, const std::vector<int>& row_groups, int leaf,
                                 const Type& type);

}  // namespace tilesaw
