#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "value/type.h"

namespace tilesaw {

struct Field {
  std::string name;
  Type type;
  // Set if the column was read as text although it looks like numbers: the cell that prevented that, and the remedy.
  std::string doubt;
};

using Schema = std::vector<Field>;

std::vector<std::string> names_of(const Schema& schema);

// The position of a column, in any letter case.
std::optional<size_t> find_field(const Schema& schema, std::string_view name);

// Where the rows of a batch came from.
struct Origin {
  std::string name;  // Such as a file's path.
  size_t file = 0;   // The position among its dataset's files.
  bool counts_lines = false;
  int64_t first = 1;                         // The number of the first row, or of the line that `lines` count from.
  std::shared_ptr<const Vector<Row>> lines;  // For each row, if they are not consecutive.
  size_t skipped = 0;                        // Rows sliced off the front.

  // "events.csv, line 7".
  std::string locate(size_t row) const;

  // Runs `action`, and gives the place of any row that it finds wrong.
  template <class Action>
  auto blame(std::string_view column, Action action) const {
    try {
      return action();
    } catch (const RowError& error) {
      fail(column, error);
    }
  }

 private:
  [[noreturn]] void fail(std::string_view column, const RowError& error) const;
};

struct Batch {
  std::vector<Array> columns;  // In any of Arrow's layouts for their types. Null if not read.
  size_t rows = 0;
  Origin origin;

  Batch slice(size_t first, size_t count) const;
};

std::shared_ptr<arrow::Schema> to_arrow(const Schema& schema);
Schema from_arrow(const arrow::Schema& schema);

// Finds by halving the first of `rows` that spoils `succeeds(first, count)`.
template <class Succeeds>
size_t first_failing_row(size_t rows, Succeeds succeeds) {
  size_t first = 0;
  while (rows > 1) {
    const size_t half = rows / 2;
    const bool in_second = succeeds(first, half);
    first += in_second ? half : 0;
    rows = in_second ? rows - half : half;
  }
  return first;
}

}  // namespace tilesaw
