#pragma once

#include <memory>
#include <string>

#include <arrow/type_fwd.h>

#include "value/encoding.h"

namespace tilesaw {

using Type = std::shared_ptr<arrow::DataType>;
using Array = std::shared_ptr<arrow::Array>;

// What the engine needs to know of a type. The numbers are stored in tiles.
enum class Kind : uint8_t {
  kBoolean = 0,
  kInteger = 1,
  kUnsigned64 = 2,
  kFloat = 3,
  kDecimal = 4,      // Up to 18 digits.
  kWideDecimal = 5,  // Up to 38.
  kTemporal = 6,
  kText = 7,
  kNested = 8,
};

struct ValueType {
  // Throws DefinitionError for a type whose values cannot be compared, such as an interval.
  static ValueType of(const Type& type);

  Type arrow;  // Plain.
  Kind kind = Kind::kInteger;
  int scale = 0;  // Of a decimal.

  bool is_number() const { return kind <= Kind::kWideDecimal; }
  bool is_whole() const { return kind <= Kind::kUnsigned64; }
  Form form() const {
    if (kind == Kind::kText) return Form::kText;
    return kind == Kind::kNested || kind == Kind::kWideDecimal ? Form::kEncoded : Form::kWord;
  }
};

// The one type that stands for all of Arrow's layouts of the same values: no dictionaries, views or large offsets.
Type plain_type(const Type& type);

bool is_text(const Type& type);
// A UUID's plain type is text, which is how other files spell it.
bool is_uuid(const arrow::DataType& type);

// The type's name in SQL, as definitions spell it.
std::string type_name(const Type& type);

// The type with that name in SQL, if it is neither nested nor unusual; otherwise null.
Type simple_type_named(std::string_view name);

int64_t ticks_per_second(arrow::TimeUnit::type unit);

}  // namespace tilesaw
