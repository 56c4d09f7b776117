#include "value/column.h"

#include <cstring>

#include "base/parallel.h"

namespace tilesaw {

namespace {

// Gives the column its own bytes, in the order of its rows, reading those on disk a stretch at a time.
void copy_in_order(Column& column, std::span<const char> on_disk) {
  const auto copies = std::make_shared<Vector<char>>(column.total_bytes());
  const size_t reach = memory::random_access_bytes();
  const size_t passes = on_disk.size() / reach + 1;
  const auto pass_of = [&](Bytes bytes) {
    const size_t offset = reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(on_disk.data());
    return std::min(offset / reach, passes - 1);
  };
  for (size_t pass = 0; pass < passes; ++pass) {
    stop_if_cancelled();
    for (char* to = copies->data(); Bytes& bytes : column.bytes) {
      if (pass_of(bytes) == pass) copy_bytes(bytes, to);
      if (pass + 1 == passes) bytes = {to, bytes.size()};
      to += bytes.size();
    }
    memory::release_pages(on_disk);
  }
  column.owner = copies;
}

}  // namespace

Column Column::nulls(Form form, size_t rows) {
  Column column{.form = form, .valid = Vector<Flag>(rows, 0)};
  form == Form::kWord ? column.words.assign(rows, 0) : column.bytes.resize(rows);
  return column;
}

bool Column::has_nulls() const { return !valid.empty() && std::memchr(valid.data(), 0, valid.size()) != nullptr; }

size_t Column::total_bytes() const {
  size_t total = 0;
  for (const Bytes value : bytes) total += value.size();
  return total;
}

Column zip_as_lists(std::span<const Column> columns) {
  const size_t rows = columns[0].size();
  ColumnBuilder out(Form::kEncoded, rows);
  for (size_t row = 0; row < rows; ++row) {
    for (const Column& column : columns) column.append_item(row, out.buffer());
    out.end_list();
  }
  return out.finish();
}

template <class T>
Vector<T> take(const Vector<T>& values, std::span<const Row> rows) {
  Vector<T> taken = with_headroom<T>(rows.size());
  const T* const from = values.data();
  T* const to = taken.data();
  const size_t reach = memory::random_access_bytes() / sizeof(T);
  if (values.size() <= reach || memory::mapping_at(from).empty()) {
    parallel_blocks(rows.size(), [=](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) to[i] = from[rows[i]];
    });
    return taken;
  }
  // The values are on disk, so each pass takes from just as many as fit in memory.
  for (size_t first = 0; first < values.size(); first += reach) {
    parallel_blocks(rows.size(), [=](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        if (rows[i] - first < reach) to[i] = from[rows[i]];
      }
    });
    memory::release_pages(memory::mapping_at(from));
  }
  return taken;
}

template Vector<Word> take(const Vector<Word>&, std::span<const Row>);
template Vector<Row> take(const Vector<Row>&, std::span<const Row>);

Column take(const Column& column, std::span<const Row> rows) {
  Column taken{.form = column.form, .owner = column.owner};
  if (column.form == Form::kWord) {
    taken.words = take(column.words, rows);
  } else {
    taken.bytes = take(column.bytes, rows);
    // Rows that spilled come after those that did not.
    const auto last =
        std::find_if(column.bytes.rbegin(), column.bytes.rend(), [](Bytes bytes) { return !bytes.empty(); });
    const auto on_disk = last == column.bytes.rend() ? std::span<const char>() : memory::mapping_at(last->data());
    if (on_disk.size() > memory::random_access_bytes()) copy_in_order(taken, on_disk);
  }
  if (!column.valid.empty()) taken.valid = take(column.valid, rows);
  return taken;
}

ColumnBuilder::ColumnBuilder(Form form, size_t rows)
    : column_{.form = form, .words = Vector<Word>(rows), .valid = Vector<Flag>(rows)} {}

Column ColumnBuilder::finish() {
  if (column_.form != Form::kWord) {
    auto buffer = std::make_shared<const ByteBuffer>(std::move(buffer_));
    const char* const base = buffer->view().data();
    const Vector<Word> ends = std::exchange(column_.words, {});
    column_.bytes.resize(ends.size());
    for (size_t row = 0; row < ends.size(); ++row) {
      column_.bytes[row] = {base + (row ? ends[row - 1] : 0), base + ends[row]};
    }
    column_.owner = std::move(buffer);
  }
  return std::move(column_);
}

}  // namespace tilesaw
