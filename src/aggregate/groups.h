#pragma once

#include "aggregate/operation.h"
#include "value/column.h"

namespace tilesaw {

// Puts the results of an operation's groups together: a map for buckets, a list for the positions of lists.
class GroupedResult {
 public:
  // `out` receives one row for each call of `end_row`.
  GroupedResult(const Operation& operation, ColumnBuilder& out) : counts_(operation.inner().counts()), out_(out) {}

  // What stands for a group in calls of `add`.
  static Word label(Word position) { return position; }
  static std::string label(Bytes bucket) {
    ByteBuffer key;
    encoding::append_key(key, bucket, Form::kText);
    return std::string(key.view());
  }

  // Groups come in ascending order.
  void add(const std::string& bucket, const Column& results, size_t row) {
    if (results.form != Form::kWord || !results.is_valid(row)) {
      out_.buffer().append(bucket);
      return append(results, row);
    }
    const Word word = results.words[row];  // The usual entry, in one step.
    char* const item = copy_bytes(bucket, out_.buffer().extend(bucket.size() + 1 + sizeof word));
    *item = encoding::kValue;
    encoding::write_word(item + 1, word);
    ++items_;
  }
  void add(Word position, const Column& results, size_t row) {
    for (; items_ < position; ++items_) {
      counts_ ? encoding::append_item(out_.buffer(), Word{0}) : out_.buffer().append(encoding::kNull);
    }
    append(results, row);
  }

  void end_row() { std::exchange(items_, 0) ? out_.end_list() : out_.add_null(); }

 private:
  void append(const Column& results, size_t row) {
    results.append_item(row, out_.buffer());
    ++items_;
  }

  bool counts_;
  ColumnBuilder& out_;
  Word items_ = 0;
};

}  // namespace tilesaw
