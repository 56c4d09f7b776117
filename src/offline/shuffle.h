#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "base/shelf.h"
#include "value/column.h"

namespace tilesaw {

// Sends rows to numbered destinations, through memory or disk. Adding and loading are each thread-safe.
class Shuffle {
 public:
  struct Slot {
    Form form = Form::kWord;
    bool is_nullable = false;  // If not, the column's flags are ignored.
  };

  Shuffle(std::vector<Slot> slots, size_t destinations);

  size_t destination_count() const { return slices_.size(); }
  size_t rows(size_t destination) const;
  size_t bytes(size_t destination) const;
  size_t spilled_bytes() const { return shelf_.spilled_bytes(); }

  // Rows whose destination is `destination_count()` are dropped.
  void add(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations);

  // A destination's rows, by ascending `order`.
  std::vector<Column> load(size_t destination) const;
  // The same, each at the position that the low half of its first column gives. That column is left out.
  std::vector<Column> load_placed(size_t destination) const;

  // For a destination that will not be loaded again. Memory is freed once its neighbours have been released too.
  void release(size_t destination);

 private:
  // Some of one destination's rows, back to back, and after them their bytes. A row has 8 bytes for each column, then a
  // bit for each nullable one. Moving whole rows touches far fewer cache lines than moving each column would.
  struct Slice {
    std::pair<uint64_t, size_t> order;
    Parcel parcel;
    size_t offset;
    size_t bytes;
    size_t rows;
  };
  struct Opened;

  void add_piece(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations, size_t first_row);
  Opened open(size_t destination, size_t first_column) const;
  void read_rows(std::span<const char* const> rows, size_t first_row, std::span<Column> columns) const;

  std::vector<Slot> slots_;
  std::vector<size_t> nullable_;
  size_t row_bytes_ = 0;
  std::vector<std::atomic<bool>> has_nulls_;
  Shelf shelf_;
  std::mutex mutex_;
  std::vector<std::vector<Slice>> slices_;  // For each destination.
};

}  // namespace tilesaw
