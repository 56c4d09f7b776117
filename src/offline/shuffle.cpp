#include "offline/shuffle.h"

#include <array>
#include <limits>
#include <ranges>

#include "base/error.h"
#include "base/parallel.h"

namespace tilesaw {
namespace {

constexpr size_t kPieceRows = size_t{1} << 16;
constexpr size_t kPieceBytes = size_t{16} << 20;  // Of text and nested values.
// Rows are turned into columns and back this many at a time: few enough for the cache, and enough to stream each
// column.
constexpr size_t kBlockRows = 256;
// A piece is kept in parcels of about this size, so that it can be freed as its destinations are done.
constexpr size_t kParcelBytes = size_t{200} << 10;

constexpr size_t kLine = 64;
constexpr size_t kFetchedAhead = 4 * kLine;

// What a row holds in place of bytes.
struct BytesField {
  uint32_t offset;  // From the row.
  uint32_t size;
};

// The processor follows only a few streams by itself, and here there is one for each slice.
void prefetch(const void* start, size_t size) {
  for (size_t offset = 0; offset < std::min(size, 32 * kLine); offset += kLine) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

// Writes a block of a column, from `first` on, into its place in the rows.
void write_column(const Column& column, size_t first, std::span<char* const> rows, size_t offset,
                  std::span<const Row> destinations, char** next_bytes) {
  if (column.form == Form::kWord) {
    const Word* const words = &column.words[first];

#pragma GCC unroll 8
    for (size_t i = 0; i < rows.size(); ++i) store_unaligned(rows[i] + offset, words[i]);
    return;
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    const Bytes bytes = column.bytes[first + i];
    char*& to = next_bytes[destinations[i]];
    store_unaligned(rows[i] + offset,
                    BytesField{static_cast<uint32_t>(to - rows[i]), static_cast<uint32_t>(bytes.size())});
    to = copy_bytes(bytes, to);
  }
}

using Flags = std::array<uint8_t, kBlockRows>;

// Sets a bit for each null among a block of rows.
void gather_nulls(const Column& column, size_t first, size_t rows, size_t bit, Flags& flags) {
  if (column.valid.empty()) return;
  const Flag* const valid = &column.valid[first];
  const auto mask = static_cast<uint8_t>(1 << bit);
  for (size_t i = 0; i < rows; ++i) flags[i] |= (valid[i] - 1) & mask;
}

}  // namespace

struct Shuffle::Opened {
  struct Part {
    const char* bytes;
    size_t first_row;
    size_t rows;
  };

  std::vector<Part> parts;
  size_t rows = 0;
  std::vector<Column> columns;  // Sized, not yet filled.
  std::shared_ptr<std::vector<std::shared_ptr<const Vector<char>>>> owner;
};

Shuffle::Shuffle(std::vector<Slot> slots, size_t destinations)
    : slots_(std::move(slots)),
      row_bytes_(slots_.size() * sizeof(Word)),
      has_nulls_(slots_.size()),
      slices_(destinations) {
  for (size_t c = 0; c < slots_.size(); ++c) {
    if (slots_[c].is_nullable) nullable_.push_back(c);
  }
  row_bytes_ += (nullable_.size() + 7) / 8;
  if (row_bytes_ > 64) row_bytes_ = (row_bytes_ + 7) / 8 * 8;  // Aligned, where that wastes little.
}

size_t Shuffle::rows(size_t destination) const {
  return std::ranges::fold_left(slices_[destination] | std::views::transform(&Slice::rows), size_t{0}, std::plus());
}

size_t Shuffle::bytes(size_t destination) const {
  return std::ranges::fold_left(slices_[destination] | std::views::transform(&Slice::bytes), size_t{0}, std::plus());
}

void Shuffle::add(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations) {
  for (size_t c = 0; c < slots_.size(); ++c) {
    if (slots_[c].is_nullable && !has_nulls_[c] && columns[c].has_nulls()) has_nulls_[c] = true;
  }
  size_t bytes = 1;
  for (const Column& column : columns) bytes += column.total_bytes();
  const size_t piece_rows = std::clamp<size_t>(kPieceBytes * destinations.size() / bytes, 1, kPieceRows);
  parallel_for((destinations.size() + piece_rows - 1) / piece_rows, [&](size_t piece) {
    const size_t first = piece * piece_rows;
    add_piece(order, columns, destinations.subspan(first, std::min(piece_rows, destinations.size() - first)), first);
  });
}

void Shuffle::add_piece(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations,
                        size_t first_row) {
  const size_t count = destination_count() + 1;
  std::vector<Row> rows(count);
  for (const Row destination : destinations) ++rows[destination];
  std::vector<size_t> sizes(count);
  for (size_t destination = 0; destination < count; ++destination) sizes[destination] = rows[destination] * row_bytes_;
  for (const Column& column : columns) {
    for (size_t row = 0; column.form != Form::kWord && row < destinations.size(); ++row) {
      sizes[destinations[row]] += column.bytes[first_row + row].size();
    }
  }

  // Neighbouring destinations share a parcel. The dropped rows get one of their own.
  std::vector<std::pair<size_t, Vector<char>>> parcels;  // With the destination after the last of each.
  std::vector<char*> next_row(count);
  std::vector<char*> next_bytes(count);
  for (size_t destination = 0; destination < count;) {
    size_t end = destination;
    size_t size = 0;
    do size += sizes[end++];
    while (end + 1 < count && size < kParcelBytes);
    if (size > std::numeric_limits<uint32_t>::max()) throw DataError("one batch of rows holds over 4 GB");
    for (char* place = parcels.emplace_back(end, size).second.data(); destination < end;
         place += sizes[destination++]) {
      next_row[destination] = place;
      next_bytes[destination] = place + rows[destination] * row_bytes_;
    }
  }

  std::array<char*, kBlockRows> block;
  for (size_t first = 0; first < destinations.size(); first += kBlockRows) {
    const auto to = destinations.subspan(first, std::min(kBlockRows, destinations.size() - first));
    for (size_t i = 0, step = row_bytes_; i < to.size(); ++i) {
      block[i] = std::exchange(next_row[to[i]], next_row[to[i]] + step);
      prefetch(block[i] + 2 * std::max(kLine, step), std::min(step, kFetchedAhead));
    }
    for (size_t c = 0; c < columns.size(); ++c) {
      write_column(columns[c], first_row + first, std::span(block).first(to.size()), c * sizeof(Word), to,
                   next_bytes.data());
    }
    for (size_t group = 0; 8 * group < nullable_.size(); ++group) {
      Flags flags{};
      for (size_t bit = 0; bit < 8 && 8 * group + bit < nullable_.size(); ++bit) {
        gather_nulls(columns[nullable_[8 * group + bit]], first_row + first, to.size(), bit, flags);
      }
      for (size_t i = 0, offset = slots_.size() * sizeof(Word) + group; i < to.size(); ++i) {
        block[i][offset] = static_cast<char>(flags[i]);
      }
    }
  }

  parcels.pop_back();
  for (size_t destination = 0; auto& [end, bytes] : parcels) {
    const Parcel parcel = shelf_.put(std::move(bytes), static_cast<double>(end - 1) / count);
    const std::scoped_lock lock(mutex_);
    for (size_t offset = 0; destination < end; offset += sizes[destination++]) {
      if (rows[destination]) {
        slices_[destination].push_back({{order, first_row}, parcel, offset, sizes[destination], rows[destination]});
      }
    }
  }
}

Shuffle::Opened Shuffle::open(size_t destination, size_t first_column) const {
  std::vector<const Slice*> slices;
  size_t spilled = 0;
  for (const Slice& slice : slices_[destination]) {
    slices.push_back(&slice);
    spilled += slice.parcel.bytes ? 0 : slice.bytes;
  }
  std::ranges::sort(slices, {}, &Slice::order);
  const auto from_disk = std::make_shared<Vector<char>>(spilled);

  Opened opened;
  opened.owner = std::make_shared<decltype(opened.owner)::element_type>(1, from_disk);
  char* room = from_disk->data();
  for (const Slice* slice : slices) {
    const Parcel& parcel = slice->parcel;
    parcel.bytes ? opened.owner->push_back(parcel.bytes) : parcel.read(slice->offset, slice->bytes, room);
    const char* const bytes =
        parcel.bytes ? parcel.bytes->data() + slice->offset : std::exchange(room, room + slice->bytes);
    opened.parts.push_back(
        {.bytes = bytes, .first_row = std::exchange(opened.rows, opened.rows + slice->rows), .rows = slice->rows});
  }
  if (opened.rows >= std::numeric_limits<Row>::max()) throw DataError("one key has over 4 billion rows");

  for (size_t c = first_column; c < slots_.size(); ++c) {
    Column& column = opened.columns.emplace_back(
        Column{.form = slots_[c].form, .valid = Vector<Flag>(has_nulls_[c] ? opened.rows : 0)});
    if (column.form == Form::kWord) {
      column.words = with_headroom<Word>(opened.rows);
    } else {
      column.bytes.resize(opened.rows);
      column.owner = opened.owner;
    }
  }
  return opened;
}

void Shuffle::read_rows(std::span<const char* const> rows, size_t first_row, std::span<Column> columns) const {
  for (size_t c = slots_.size() - columns.size(); Column& column : columns) {
    const size_t offset = c * sizeof(Word);

    if (column.form == Form::kWord) {
      Word* const words = &column.words[first_row];

#pragma GCC unroll 8
      for (size_t i = 0; i < rows.size(); ++i) words[i] = load_unaligned<Word>(rows[i] + offset);
    } else {
      std::ranges::transform(rows, &column.bytes[first_row], [=](const char* row) {
        const auto field = load_unaligned<BytesField>(row + offset);
        return Bytes(row + field.offset, field.size);
      });
    }
    ++c;
  }
  Flags flags;
  size_t loaded_group = nullable_.size();
  for (size_t index = 0; index < nullable_.size(); ++index) {
    Column& column = columns[nullable_[index] + columns.size() - slots_.size()];
    if (column.valid.empty()) continue;
    if (std::exchange(loaded_group, index / 8) != index / 8) {
      std::ranges::transform(rows, flags.begin(), [offset = slots_.size() * sizeof(Word) + index / 8](const char* row) {
        return row[offset];
      });
    }
    const auto mask = static_cast<uint8_t>(1 << index % 8);
    std::transform(flags.begin(), flags.begin() + rows.size(), &column.valid[first_row],
                   [=](uint8_t nulls) { return (nulls & mask) == 0; });
  }
}

void Shuffle::release(size_t destination) { slices_[destination] = std::vector<Slice>(); }

std::vector<Column> Shuffle::load(size_t destination) const {
  Opened opened = open(destination, 0);
  const auto& parts = opened.parts;
  // Each thread's share of the rows takes the parts that begin in it.
  parallel_blocks(opened.rows, [&](size_t begin, size_t end) {
    std::array<const char*, kBlockRows> block;
    for (auto part = std::ranges::lower_bound(parts, begin, {}, &Opened::Part::first_row);
         part != parts.end() && part->first_row < end; ++part) {
      if (parts.end() - part > 1) prefetch(part[1].bytes, part[1].rows * row_bytes_);
      for (size_t first = 0; first < part->rows; first += kBlockRows) {
        const size_t count = std::min(kBlockRows, part->rows - first);
        prefetch(part->bytes + (first + count) * row_bytes_,
                 std::min(kBlockRows, part->rows - first - count) * row_bytes_);
        for (size_t i = 0; i < count; ++i) block[i] = part->bytes + (first + i) * row_bytes_;
        read_rows(std::span(block).first(count), part->first_row + first, opened.columns);
      }
    }
  });
  return std::move(opened.columns);
}

std::vector<Column> Shuffle::load_placed(size_t destination) const {
  Opened opened = open(destination, 1);
  Vector<const char*> rows(opened.rows);
  for (const Opened::Part& part : opened.parts) {
    for (const char* row = part.bytes; row < part.bytes + part.rows * row_bytes_; row += row_bytes_) {
      rows[load_unaligned<Row>(row)] = row;
    }
  }
  for (size_t first = 0; first < rows.size(); first += kBlockRows) {
    const size_t end = std::min(first + kBlockRows, rows.size());
    for (size_t i = end; i < std::min(end + kBlockRows, rows.size()); ++i) {
      prefetch(rows[i] + kLine - 1, std::min(row_bytes_, kFetchedAhead));
    }
    read_rows(std::span(rows).subspan(first, end - first), first, opened.columns);
  }
  return std::move(opened.columns);
}

}  // namespace tilesaw
