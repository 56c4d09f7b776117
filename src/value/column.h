#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/byte_buffer.h"
#include "base/memory.h"
#include "value/encoding.h"

namespace tilesaw {

// A byte that is 0 or 1. Unlike with `char`, the compiler need not assume that storing one changes everything else.
using Flag = char8_t;

// Values of one type. A null row holds zero or no bytes.
struct Column {
  static Column of(Vector<Word> words) { return {.words = std::move(words)}; }
  static Column nulls(Form form, size_t rows);

  Form form = Form::kWord;
  Vector<Word> words;
  Vector<Bytes> bytes;
  Vector<Flag> valid;                 // May be empty if no row is null.
  std::shared_ptr<const void> owner;  // Of what `bytes` point into.

  size_t size() const { return form == Form::kWord ? words.size() : bytes.size(); }
  bool is_valid(size_t row) const { return valid.empty() || valid[row]; }
  bool has_nulls() const;
  void set_null(size_t row) {
    valid.resize(size(), 1);
    valid[row] = 0;
    form == Form::kWord ? void(words[row] = 0) : void(bytes[row] = {});
  }
  size_t total_bytes() const;  // Of `bytes`.

  // Calls `visit` with a span of the words or of the bytes.
  template <class Visit>
  auto visit(Visit visit) const {
    return form == Form::kWord ? visit(std::span<const Word>(words)) : visit(std::span<const Bytes>(bytes));
  }

  // Appends a row as an item of an encoded value.
  void append_item(size_t row, ByteBuffer& out) const {
    if (!is_valid(row)) return out.append(encoding::kNull);
    visit([&](auto values) { encoding::append_item(out, values[row], form); });
  }
};

// The column's words or its bytes.
template <class Value, class AnyColumn>
auto& values_of(AnyColumn& column) {
  if constexpr (std::is_same_v<Value, Word>) {
    return column.words;
  } else {
    return column.bytes;
  }
}

inline constexpr size_t kHeadroom = 16;

// An uninitialized vector that can grow by kHeadroom without moving.
template <class T>
Vector<T> with_headroom(size_t size) {
  Vector<T> values(size + kHeadroom);
  values.resize(size);
  return values;
}

// Each row becomes a list of the columns' values in that row.
Column zip_as_lists(std::span<const Column> columns);

template <class T>
Vector<T> take(const Vector<T>& values, std::span<const Row> rows);
Column take(const Column& column, std::span<const Row> rows);

// Builds a column of a known number of rows, first to last.
class ColumnBuilder {
 public:
  ColumnBuilder(Form form, size_t rows);

  void add(Word word) {
    column_.words[row_] = word;
    column_.valid[row_++] = 1;
  }
  void add(Bytes bytes) {
    buffer_.append(bytes);
    end_value();
  }
  void add_null() {
    column_.words[row_] = column_.form == Form::kWord ? 0 : static_cast<Word>(buffer_.size());
    column_.valid[row_++] = 0;
  }
  void add_optional(std::optional<Word> word) { word ? add(*word) : add_null(); }

  // To add bytes in pieces, append them to `buffer` and call `end_value`, or `end_list` after a list's or map's items.
  ByteBuffer& buffer() { return buffer_; }
  void end_value() { add(static_cast<Word>(buffer_.size())); }
  void end_list() {
    buffer_.append(encoding::kEnd);
    end_value();
  }

  size_t size() const { return row_; }
  Column finish();

 private:
  Column column_;  // Until `finish`, a column of bytes keeps where each row ends in its words.
  ByteBuffer buffer_;
  size_t row_ = 0;
};

}  // namespace tilesaw
