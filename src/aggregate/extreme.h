#pragma once

#include <optional>

#include "aggregate/operation.h"
#include "aggregate/tile_bytes.h"
#include "value/column.h"

namespace tilesaw {

// min and max: the value that comes first in `Order`.
template <class Value, class Order>
class ExtremeTile {
 public:
  static Value pick(const Value& a, const Value& b) { return Order()(b, a) ? b : a; }

  explicit ExtremeTile(const Operation& /*operation*/) {}

  void add(const Value& value) { extreme_ = extreme_ ? pick(*extreme_, value) : value; }
  void merge(const ExtremeTile& other) {
    if (other.extreme_) add(*other.extreme_);
  }
  void finish(const Operation& /*operation*/, ColumnBuilder& out) const {
    extreme_ ? out.add(*extreme_) : out.add_null();
  }

  void save(TileWriter& out) const {
    out.write<uint8_t>(extreme_.has_value());
    if (extreme_) out.write_value(*extreme_);
  }
  void load(TileReader& in) {
    if (in.read<uint8_t>()) extreme_ = in.read_value<Value>();
  }

 private:
  std::optional<Value> extreme_;
};

}  // namespace tilesaw
