#include "offline/shuffle.h"

#include <limits>

#include "base/error.h"
#include "base/parallel.h"
#include "base/sort.h"

namespace tilesaw {
namespace {

constexpr size_t kPieceRows = size_t{1} << 16;
using Length = uint32_t;

template <class T, class Value>
char* gather(std::span<const Row> rows, Value value, char* to) {
  for (const Row row : rows) {
    store_unaligned<T>(to, value(row));
    to += sizeof(T);
  }
  return to;
}

size_t slice_bytes(const Column& column, bool has_nulls, size_t first_row, std::span<const Row> rows) {
  if (column.form == Form::kWord) return rows.size() * (sizeof(Word) + has_nulls);
  size_t bytes = rows.size() * (sizeof(Length) + has_nulls);
  for (const Row row : rows) bytes += column.bytes[first_row + row].size();
  return bytes;
}

char* write_slice(const Column& column, bool has_nulls, size_t first_row, std::span<const Row> rows, char* to) {
  if (column.form == Form::kWord) {
    to = gather<Word>(rows, [words = column.words.data() + first_row](Row row) { return words[row]; }, to);
  } else {
    const Bytes* const bytes = column.bytes.data() + first_row;
    to = gather<Length>(rows, [=](Row row) { return static_cast<Length>(bytes[row].size()); }, to);
    for (const Row row : rows) to = std::ranges::copy(bytes[row], to).out;
  }
  return has_nulls ? gather<Flag>(
                         rows, [valid = column.valid.data() + first_row](Row row) { return valid[row]; }, to)
                   : to;
}

// Reads a column's slice into the rows `place(0)` to `place(rows - 1)`.
template <class Place>
const char* read_slice(const char* from, size_t rows, bool has_nulls, Place place, Column& column) {
  if (column.form == Form::kWord) {
    Word* const words = column.words.data();
    for (size_t i = 0; i < rows; ++i) words[place(i)] = load_unaligned<Word>(from + i * sizeof(Word));
    from += rows * sizeof(Word);
  } else {
    const char* const lengths = std::exchange(from, from + rows * sizeof(Length));
    for (size_t i = 0; i < rows; ++i) {
      const auto length = load_unaligned<Length>(lengths + i * sizeof(Length));
      column.bytes[place(i)] = {std::exchange(from, from + length), length};
    }
  }
  if (!has_nulls) return from;
  Flag* const valid = column.valid.data();
  for (size_t i = 0; i < rows; ++i) valid[place(i)] = from[i];
  return from + rows;
}

}  // namespace

size_t Shuffle::rows(size_t destination) const {
  size_t rows = 0;
  for (const Slice& slice : slices_[destination]) rows += slice.rows;
  return rows;
}

void Shuffle::add(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations) {
  parallel_for((destinations.size() + kPieceRows - 1) / kPieceRows, [&](size_t piece) {
    const size_t first = piece * kPieceRows;
    add_piece(order, columns, destinations.subspan(first, std::min(kPieceRows, destinations.size() - first)), first);
  });
}

void Shuffle::add_piece(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations,
                        size_t first_row) {
  const Grouping grouping = group_rows(destinations, destination_count() + 1);
  Piece piece{.order = {order, first_row}};
  for (const Column& column : columns) {
    piece.has_nulls.push_back(!column.valid.empty() && std::memchr(&column.valid[first_row], 0, destinations.size()));
  }

  std::vector<std::pair<size_t, Slice>> slices;
  size_t total = 0;
  for (size_t destination = 0; destination < destination_count(); ++destination) {
    const auto rows = grouping.group(destination);
    if (rows.empty()) continue;
    const size_t offset = total;
    for (size_t c = 0; c < columns.size(); ++c) total += slice_bytes(columns[c], piece.has_nulls[c], first_row, rows);
    slices.emplace_back(destination, Slice{.offset = offset, .bytes = total - offset, .rows = rows.size()});
  }

  // One column at a time, so that it stays in the cache while its rows are picked out.
  Vector<char> bytes(total);
  std::vector<char*> cursors;
  for (const auto& [destination, slice] : slices) cursors.push_back(bytes.data() + slice.offset);
  for (size_t c = 0; c < columns.size(); ++c) {
    for (size_t s = 0; s < slices.size(); ++s) {
      cursors[s] = write_slice(columns[c], piece.has_nulls[c], first_row, grouping.group(slices[s].first), cursors[s]);
    }
  }
  piece.parcel = shelf_.put(std::move(bytes));

  const std::scoped_lock lock(mutex_);
  const Piece& stored = pieces_.emplace_back(std::move(piece));
  for (auto& [destination, slice] : slices) {
    slice.piece = &stored;
    slices_[destination].push_back(slice);
  }
}

Shuffle::Delivery Shuffle::open(size_t destination) const {
  std::vector<Slice> slices = slices_[destination];
  std::ranges::sort(slices, {}, [](const Slice& slice) { return slice.piece->order; });
  size_t spilled = 0;
  for (const Slice& slice : slices) spilled += slice.piece->parcel.bytes ? 0 : slice.bytes;
  const auto from_disk = std::make_shared<Vector<char>>(spilled);

  Delivery delivery;
  delivery.forms_ = forms_;
  delivery.owner_ = from_disk;
  char* room = from_disk->data();
  for (const Slice& slice : slices) {
    const Shelf::Parcel& parcel = slice.piece->parcel;
    if (!parcel.bytes) shelf_.read(parcel.file_offset + slice.offset, slice.bytes, room);
    const char* const bytes =
        parcel.bytes ? parcel.bytes->data() + slice.offset : std::exchange(room, room + slice.bytes);
    delivery.cursors_.push_back(
        {.next = bytes, .first_row = delivery.rows_, .rows = slice.rows, .has_nulls = &slice.piece->has_nulls});
    delivery.rows_ += slice.rows;
  }
  if (delivery.rows_ >= std::numeric_limits<Row>::max()) throw DataError("one key has over 4 billion rows");
  return delivery;
}

Column Shuffle::Delivery::next_column(std::span<const Row> places) {
  const size_t index = column_++;
  Column column{.form = forms_[index]};
  if (column.form == Form::kWord) {
    column.words.resize(rows_);
  } else {
    column.bytes.resize(rows_);
    column.owner = owner_;
  }
  if (std::ranges::any_of(cursors_, [&](const Cursor& cursor) { return (*cursor.has_nulls)[index]; }))
    column.valid.assign(rows_, 1);

  // Each block of rows takes the slices that begin in it.
  parallel_blocks(rows_, [&](size_t begin, size_t end) {
    for (auto cursor = std::ranges::lower_bound(cursors_, begin, {}, &Cursor::first_row);
         cursor != cursors_.end() && cursor->first_row < end; ++cursor) {
      const auto read = [&](auto place) {
        return read_slice(cursor->next, cursor->rows, (*cursor->has_nulls)[index], place, column);
      };
      const size_t first = cursor->first_row;
      cursor->next = places.empty() ? read([=](size_t i) { return first + i; })
                                    : read([=](size_t i) { return places[first + i]; });
    }
  });
  return column;
}

}  // namespace tilesaw
