#include "starter/sample.h"

#include <arrow/chunked_array.h>
#include <arrow/type_traits.h>

#include "base/parallel.h"
#include "plan/source.h"
#include "read/table_reader.h"
#include "text/csv.h"
#include "text/reading.h"
#include "time/calendar.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

constexpr size_t kMostRows = 50'000;
constexpr size_t kMostCells = 2'000'000;

class Enough : public std::exception {};

bool is_scalar(const Field& field) try {
  return ValueType::of(field.type).kind != Kind::kNested;
} catch (const DefinitionError&) {
  return false;
}

Sample read_scalars(const Location& location, TextOptions options) {
  return with_inferred_types([&](bool infer_from_all) {
    options.infer_from_all = infer_from_all;
    const Dataset data = Dataset::open(location, options);
    std::vector<size_t> columns;
    for (size_t column = 0; column < data.schema().size(); ++column) {
      const Field& field = data.schema()[column];
      if (is_scalar(field) && !field.doubt.contains("lists and objects")) columns.push_back(column);
    }
    return Sample::of(data, columns);
  });
}

// A title names few of the columns, and a row of data has a time.
bool has_header(const Sample& sample) {
  const auto is_named = [](const Field& field) { return !field.name.starts_with(kUnnamedColumn); };
  const auto is_value = [](const Field& field) {
    return parse_time(field.name, DayOrder::kDayFirst) || parse_time(field.name, DayOrder::kMonthFirst) ||
           read_as(Reading::kPointNumber, field.name);
  };
  const auto named = std::ranges::count_if(sample.schema, is_named);
  return 2 * named > std::ssize(sample.schema) && 2 * std::ranges::count_if(sample.schema, is_value) < named;
}

}  // namespace

Sample Sample::of(const Dataset& data, const std::vector<size_t>& columns) {
  Sample sample{.schema = data.schema(), .bytes_of_all = data.estimated_bytes()};
  const size_t most_rows = std::min(kMostRows, kMostCells / (columns.size() + 1));
  std::vector<std::vector<Array>> chunks(sample.schema.size());
  const auto take = [&](const Batch& batch, Dataset::Position /*position*/) {
    if (sample.rows >= most_rows) throw Enough();
    for (const size_t column : columns) chunks[column].push_back(to_plain(batch.columns[column]));
    sample.origins.push_back(batch.origin);
    sample.starts.push_back(std::exchange(sample.rows, sample.rows + batch.rows));
  };
  try {  // One thread gives the batches in order.
    run_job(1, [&] { data.scan(columns, most_rows, take); }, [] { return true; });
  } catch (const Enough&) {
    sample.coverage =
        static_cast<double>(sample.rows) / static_cast<double>(std::max(data.estimated_rows(), sample.rows + 1));
  }
  sample.columns.resize(chunks.size());
  for (const size_t column : columns) {
    sample.columns[column] = contiguous(arrow::ChunkedArray(chunks[column], plain_type(sample.schema[column].type)));
  }
  return sample;
}

Sample Sample::open(const Location& location, TextOptions options) {
  if (!options.expected.empty() || list_files(location)[0].location.format() != FileFormat::kCsv) {
    return read_scalars(location, options);
  }
  // The header is the first line or, below a title, the one with the most usual names or else the most cells.
  const std::vector<std::string> usual = {"ts", "timestamp", "time", "date", "datetime", "created_at", "id", "user_id"};
  std::exception_ptr first_error;
  for (const auto& expected : {std::vector<std::string>(), usual}) {
    options.expected = expected;
    try {
      Sample sample = read_scalars(location, options);
      const bool is_last_resort = !expected.empty();
      if (has_header(sample) && (is_last_resort ? sample.rows > 0 || !first_error : sample.schema.size() > 1)) {
        return sample;
      }
    } catch (const DataError&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  throw DataError("{}: no line looks like a header; add one that names the columns, or give --timestamp",
                  location.name());
}

std::string Sample::locate(size_t row) const {
  const size_t batch = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
  return origins[batch].locate(row - starts[batch]);
}

}  // namespace tilesaw
