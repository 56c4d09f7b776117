#pragma once

#include <functional>
#include <memory>
#include <span>

#include <arrow/io/type_fwd.h>

#include "files/location.h"
#include "text/cells.h"

namespace tilesaw {

// Cuts a UTF-8 file, compressed or not, into blocks of whole records.
class TextFile {
 public:
  // Splits a block into cells, on any thread. It holds their text, so it must outlive them.
  using Block = std::function<TextBlock(const Wanted&)>;

  // `expected` names columns that mark the header.
  TextFile(const Location& location, size_t file, std::span<const std::string> expected);

  const TextSyntax& syntax() const { return *syntax_; }
  bool at_end() const { return input_ended_ && pending_.empty(); }
  size_t bytes_taken() const { return bytes_taken_; }

  // Every file has a first block, even if it has no records.
  Block next();

 private:
  void read_more();
  // Removes the start of what is pending and returns it, with padding after it.
  Vector<char> take(size_t size);
  std::string_view pending() const { return {pending_.data(), pending_.size()}; }

  std::shared_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> input_;
  std::shared_ptr<const TextSyntax> syntax_;
  Vector<char> pending_;
  Origin origin_;  // Of what is pending.
  size_t bytes_taken_ = 0;
  bool input_ended_ = false;
};

}  // namespace tilesaw
