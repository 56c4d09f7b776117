#pragma once

#include <span>

#include "value/column.h"

namespace tilesaw {

// Small numbers in place of values, so that arrays can do the work of hash tables.
struct Numbering {
  Vector<Row> ids;  // For each row, its value's place in `distinct`.
  Column distinct;
};

// In order of first appearance. The column has no nulls.
Numbering number_values(const Column& column);

// Renumbers the values in ascending order.
Numbering in_order(Numbering numbering);

// Numbers two columns alike. Values that only `second` has get numbers of their own if `number_all` is set, and
// otherwise all get `count`.
struct JointNumbering {
  Vector<Row> first;
  Vector<Row> second;
  size_t count = 0;
};
JointNumbering number_jointly(const Column& first, const Column& second, bool number_all);

}  // namespace tilesaw
