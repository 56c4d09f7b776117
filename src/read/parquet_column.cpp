#include "read/parquet_column.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include "value/buffers.h"

namespace tilesaw {
namespace {

bool has_no_nulls(const parquet::FileMetaData& metadata, int row_group, int leaf) {
  if (metadata.schema()->Column(leaf)->max_definition_level() == 0) return true;
  const auto statistics = metadata.RowGroup(row_group)->ColumnChunk(leaf)->statistics();
  return statistics && statistics->HasNullCount() && statistics->null_count() == 0;
}

template <class Physical>
ColumnStream stream(parquet::ParquetFileReader& file, const std::vector<int>& row_groups, int leaf, const Type& type) {
  using Reader = parquet::TypedColumnReader<Physical>;
  return [&file, row_groups, leaf, type, next_group = size_t{0},
          reader = std::shared_ptr<Reader>()](int64_t rows) mutable {
    Vector<typename Physical::c_type> values(rows);
    Vector<int16_t> levels(rows);
    for (int64_t done = 0; done < rows;) {
      while (!reader || !reader->HasNext()) {
        if (next_group == row_groups.size()) throw parquet::ParquetException("a column has too few values");
        reader = std::static_pointer_cast<Reader>(file.RowGroup(row_groups[next_group++])->Column(leaf));
      }
      int64_t read = 0;
      if (reader->ReadBatch(rows - done, levels.data(), nullptr, &values[done], &read) != read || read == 0) {
        throw parquet::ParquetException("a column does not agree with its statistics");
      }
      done += read;
    }
    return arrow::MakeArray(arrow::ArrayData::Make(type, rows, {nullptr, adopt(std::move(values))}, 0));
  };
}

}  // namespace

ColumnStream stream_dense_column(parquet::ParquetFileReader& file, const std::vector<int>& row_groups, int leaf,
                                 const Type& type) {
  const parquet::FileMetaData& metadata = *file.metadata();
  if (!std::ranges::all_of(row_groups, [&](int group) { return has_no_nulls(metadata, group, leaf); })) return nullptr;
  const auto physical = metadata.schema()->Column(leaf)->physical_type();
  if (physical == parquet::Type::DOUBLE && type->id() == arrow::Type::DOUBLE) {
    return stream<parquet::DoubleType>(file, row_groups, leaf, type);
  }
  const bool is_int64 =
      physical == parquet::Type::INT64 && (type->id() == arrow::Type::INT64 || type->id() == arrow::Type::TIMESTAMP);
  return is_int64 ? stream<parquet::Int64Type>(file, row_groups, leaf, type) : nullptr;
}

}  // namespace tilesaw
