#pragma once

#include "value/column.h"
#include "value/type.h"

namespace tilesaw {

// `type` is plain, and its form is the column's. Words are converted in place where their width allows.
Array to_arrow(Column column, const Type& type);

// The elements of a column of lists, laid end to end. Row `r` has those from `starts[r]` up to `starts[r + 1]`.
struct Elements {
  Column values;
  Vector<Row> starts;
};
Elements list_elements(const Column& lists, const Type& element_type);

}  // namespace tilesaw
