#pragma once

#include <deque>
#include <mutex>
#include <span>

#include "base/shelf.h"
#include "value/column.h"

namespace tilesaw {

// Sends rows to numbered destinations, through memory or disk. Adding and opening are each thread-safe.
class Shuffle {
 public:
  // The rows of one destination, read a column at a time.
  class Delivery {
   public:
    size_t rows() const { return rows_; }
    // Row `i` goes to `places[i]`, if they are given.
    Column next_column(std::span<const Row> places = {});

   private:
    friend class Shuffle;

    struct Cursor {
      const char* next;
      size_t first_row;
      size_t rows;
      const std::vector<bool>* has_nulls;
    };

    std::span<const Form> forms_;
    size_t column_ = 0;
    size_t rows_ = 0;
    std::vector<Cursor> cursors_;
    std::shared_ptr<const void> owner_;
  };

  Shuffle(std::vector<Form> forms, size_t destinations) : forms_(std::move(forms)), slices_(destinations) {}

  size_t destination_count() const { return slices_.size(); }
  size_t rows(size_t destination) const;
  size_t spilled_bytes() const { return shelf_.spilled_bytes(); }

  // A destination receives rows by ascending `order`. Rows whose destination is `destination_count()` are dropped.
  void add(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations);

  // The delivery and its columns must not outlive the shuffle.
  Delivery open(size_t destination) const;

 private:
  // Some rows, stored by destination. Within a destination's slice the columns follow each other: words, or lengths
  // and then bytes, and last the flags of a column with nulls.
  struct Piece {
    std::pair<uint64_t, size_t> order;
    Shelf::Parcel parcel;
    std::vector<bool> has_nulls;
  };
  struct Slice {
    const Piece* piece;
    size_t offset;
    size_t bytes;
    size_t rows;
  };

  void add_piece(uint64_t order, std::span<const Column> columns, std::span<const Row> destinations, size_t first_row);

  std::vector<Form> forms_;
  Shelf shelf_;
  std::mutex mutex_;
  std::deque<Piece> pieces_;
  std::vector<std::vector<Slice>> slices_;  // For each destination.
};

}  // namespace tilesaw
