#pragma once

#include <optional>
#include <vector>

#include "text/evidence.h"

namespace tilesaw {

// How a column of cells becomes an array.
struct Typing {
  // `decimal_separator` settles numbers such as 1,234; without it they stay text, and the field says why.
  static Typing choose(const Evidence& evidence, std::optional<char> decimal_separator, bool is_identifier);
  static Typing as_text(std::string name);
  // For JSON whose type is already known.
  static Typing declared(Field field);

  // Makes a column of numbers text in plain notation, so that a decimal can take every digit.
  void keep_digits();

  // `cells` may be null if the block lacks the column. Throws RowError for a cell that does not suit.
  Array convert(const Cells* cells, size_t slots) const;

  Field field;
  std::optional<Reading> reading;
  std::vector<Typing> children;
  bool is_identifier = false;
  bool is_declared = false;
  bool is_unsettled = false;  // More cells could make it a narrower type.
};

// The decimal separator that a column's numbers leave no doubt about, if there is one.
std::optional<char> shown_decimal_separator(const Evidence& column);

}  // namespace tilesaw
