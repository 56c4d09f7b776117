#include "server/tecton_message.h"

#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

namespace tilesaw::tecton_api {
namespace {

bool is_spelling_of(std::string_view given, std::string_view name) {
  return std::ranges::equal(given | std::views::filter([](char letter) { return letter != '_'; }), name, {},
                            absl::ascii_tolower, absl::ascii_tolower);
}

std::string dotted(std::string_view view, std::string_view feature) {
  return absl::StrReplaceAll(view, {{".", "_"}}) + "." + absl::StrReplaceAll(feature, {{".", "_"}});
}

}  // namespace

std::vector<const Cells*> Message::spellings(std::string_view name) const {
  std::vector<const Cells*> found;
  for (const Cells& field : cells_ ? std::span(cells_->fields) : std::span<const Cells>()) {
    if (!field.cells.empty() && is_spelling_of(field.name, name)) found.push_back(&field);
  }
  return found;
}

const Cells* Message::member(std::string_view name, Cell::Shape shape) const {
  constexpr auto kShapes = std::to_array<std::string_view>({"true or false", "a string", "a list", "an object"});
  const std::vector<const Cells*> found = spellings(name);
  if (found.empty()) return nullptr;
  if (!found[0]->is_one(shape)) throw DataError("`{}` must be {}", name, kShapes[static_cast<size_t>(shape)]);
  return found[0];
}

std::string_view Message::text(std::string_view name) const {
  const Cells* const found = member(name, Cell::Shape::kString);
  return found ? found->cells[0].text : "";
}

bool Message::flag(std::string_view name) const {
  const Cells* const found = member(name, Cell::Shape::kBare);
  const std::string_view text = found ? found->cells[0].text : "false";
  if (text != "true" && text != "false") throw DataError("`{}` must be true or false", name);
  return text == "true";
}

void write_data_type(const Type& type, JsonWriter& json) {
  const auto id = type->id();
  json.object([&] {
    if (id == arrow::Type::LIST) {
      json.key("type").text("array");
      write_data_type(type->field(0)->type(), json.key("elementType"));
    } else if (id == arrow::Type::MAP) {
      json.key("type").text("map");
      write_data_type(arrow::utf8(), json.key("keyType"));
      write_data_type(static_cast<const arrow::MapType&>(*type).item_type(), json.key("valueType"));
    } else if (id == arrow::Type::STRUCT) {
      json.key("type").text("struct");
      json.key("fields").list_of(type->fields(), [&](const auto& field) {
        json.object([&] {
          json.key("name").text(field->name());
          write_data_type(field->type(), json.key("dataType"));
        });
      });
    } else {
      const bool is_fraction = arrow::is_floating(id) || arrow::is_decimal(id);
      json.key("type").text(arrow::is_integer(id)     ? "int64"
                            : is_fraction             ? "float64"
                            : id == arrow::Type::BOOL ? "boolean"
                                                      : "string");
    }
  });
}

std::vector<NamedFeature> list_features(const ServiceReader& service) {
  const ServiceDefinition& definition = service.service().definition;
  std::vector<NamedFeature> features;
  for (size_t join = 0; join < definition.joins.size(); ++join) {
    for (const size_t feature : definition.joins[join].features) {
      const std::string& name = service.joins()[join].view().features[feature].definition->name;
      features.push_back({.name = dotted(definition.joins[join].alias, name), .index = features.size(), .join = join});
    }
  }
  for (const Named& derived : definition.derived) {
    features.push_back({dotted("derived", derived.name), features.size()});
  }
  std::ranges::sort(features, {}, [](const NamedFeature& feature) {
    const std::string_view name = feature.name;
    return std::tuple(feature.join.has_value(), name.substr(0, name.find('.')), name);
  });
  return features;
}

}  // namespace tilesaw::tecton_api
