#include "value/type.h"

#include <vector>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/names.h"

namespace tilesaw {
namespace {

struct NamedType {
  Type type;
  std::vector<std::string> names;  // The usual one first.
};

const std::vector<NamedType>& named_types() {
  static const std::vector<NamedType> types = {
      {arrow::boolean(), {"boolean", "bool"}},
      {arrow::int8(), {"tinyint"}},
      {arrow::int16(), {"smallint", "int16"}},
      {arrow::int32(), {"integer", "int", "int32"}},
      {arrow::int64(), {"bigint", "int64", "long"}},
      {arrow::uint8(), {"utinyint", "uint8"}},
      {arrow::uint16(), {"usmallint", "uint16"}},
      {arrow::uint32(), {"uinteger", "uint32"}},
      {arrow::uint64(), {"ubigint", "uint64"}},
      {arrow::float32(), {"float", "real", "float32"}},
      {arrow::float64(), {"double", "float64"}},
      {arrow::utf8(), {"varchar", "text", "string"}},
      {arrow::binary(), {"blob"}},
      {arrow::date32(), {"date"}},
      {arrow::timestamp(arrow::TimeUnit::MICRO), {"timestamp", "datetime"}},
      {arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), {"timestamptz"}},
  };
  return types;
}

Kind kind_of(const Type& type) {
  const auto id = type->id();
  if (id == arrow::Type::BOOL) return Kind::kBoolean;
  if (id == arrow::Type::UINT64) return Kind::kUnsigned64;
  if (arrow::is_integer(id) || id == arrow::Type::NA) return Kind::kInteger;
  if (arrow::is_floating(id)) return Kind::kFloat;
  if (id == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
    if (decimal.scale() >= 0) return decimal.precision() <= 18 ? Kind::kDecimal : Kind::kWideDecimal;
  }
  if (arrow::is_temporal(id) || id == arrow::Type::DURATION) return Kind::kTemporal;
  if (arrow::is_binary_like(id)) return Kind::kText;
  if (id == arrow::Type::LIST || id == arrow::Type::STRUCT || id == arrow::Type::MAP) {
    for (const auto& field : type->fields()) kind_of(field->type());
    return Kind::kNested;
  }
  throw DefinitionError("values of type {} are not supported; convert them in `select`", type_name(type));
}

}  // namespace

ValueType ValueType::of(const Type& type) {
  ValueType result{.arrow = plain_type(type)};
  result.kind = kind_of(result.arrow);
  if (arrow::is_decimal(result.arrow->id())) result.scale = static_cast<arrow::DecimalType&>(*result.arrow).scale();
  return result;
}

Type plain_type(const Type& type) {
  using Id = arrow::Type;
  switch (type->id()) {
    case Id::DICTIONARY:
      return plain_type(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Id::EXTENSION:
      if (is_uuid(*type)) return arrow::utf8();
      return plain_type(static_cast<const arrow::ExtensionType&>(*type).storage_type());
    case Id::HALF_FLOAT:
      return arrow::float32();
    case Id::LARGE_STRING:
    case Id::STRING_VIEW:
      return arrow::utf8();
    case Id::LARGE_BINARY:
    case Id::BINARY_VIEW:
    case Id::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Id::DECIMAL32:
    case Id::DECIMAL64: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      return arrow::decimal128(decimal.precision(), decimal.scale());
    }
    case Id::LIST:
    case Id::LARGE_LIST:
    case Id::FIXED_SIZE_LIST:
      return arrow::list(plain_type(type->field(0)->type()));
    case Id::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return arrow::map(plain_type(map.key_type()), plain_type(map.item_type()));
    }
    case Id::STRUCT: {
      arrow::FieldVector fields;
      for (const auto& field : type->fields()) fields.push_back(arrow::field(field->name(), plain_type(field->type())));
      return arrow::struct_(fields);
    }
    default:
      return type;
  }
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

bool is_text(const Type& type) { return plain_type(type)->id() == arrow::Type::STRING; }

std::string type_name(const Type& any_layout) {
  const Type type = plain_type(any_layout);
  for (const auto& named : named_types()) {
    if (named.type->Equals(type)) return named.names[0];
  }
  switch (type->id()) {
    case arrow::Type::LIST:
      return type_name(type->field(0)->type()) + "[]";
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return fmt::format("map({}, {})", type_name(map.key_type()), type_name(map.item_type()));
    }
    case arrow::Type::STRUCT: {
      std::vector<std::string> fields;
      for (const auto& field : type->fields()) fields.push_back(field->name() + " " + type_name(field->type()));
      return fmt::format("struct({})", fmt::join(fields, ", "));
    }
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      return fmt::format("decimal({}, {})", decimal.precision(), decimal.scale());
    }
    default:
      return type->ToString();
  }
}

Type simple_type_named(std::string_view name) {
  for (const auto& named : named_types()) {
    if (find_name(named.names, name)) return named.type;
  }
  return nullptr;
}

int64_t ticks_per_second(arrow::TimeUnit::type unit) {
  return std::to_array<int64_t>({1, 1000, 1'000'000, 1'000'000'000})[unit];
}

}  // namespace tilesaw
