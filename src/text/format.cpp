#include "text/format.h"

#include <charconv>
#include <cmath>

#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/type_traits.h>
#include <fmt/compile.h>

#include "base/status.h"
#include "time/calendar.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

constexpr size_t kLongestScalar = 64;

// `write(value, to)` returns the end of the text.
template <class T, class Write>
Formatter format_values(const Array& array, Write write) {
  return [array, values = array->data()->GetValues<T>(1), write](int64_t row, ByteBuffer& out) {
    out.trim(write(values[row], out.extend(kLongestScalar)));
  };
}

constexpr auto kWriteInteger = [](auto value, char* to) { return std::to_chars(to, to + kLongestScalar, value).ptr; };

// A whole number gets ".0", so that it is read back as a float.
constexpr auto kWriteFloat = [](auto value, char* to) {
  if (!std::isfinite(value)) {
    return fmt::format_to(to, "{}", std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
  }
  std::array<char, kLongestScalar> digits;
  char* const end = std::copy(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value), to);
  return std::any_of(to, end, [](char c) { return c == '.' || c == 'e'; }) ? end : std::copy_n(".0", 2, end);
};

Formatter format_timestamps(const Array& array) {
  const auto& type = static_cast<const arrow::TimestampType&>(*array->type());
  return format_values<int64_t>(
      array, [rate = ticks_per_second(type.unit()), zoned = !type.timezone().empty()](int64_t ticks, char* to) {
        to = write_timestamp(ticks, rate, to);
        *to = 'Z';
        return to + zoned;
      });
}

// Appends what `format` gives as a JSON string.
Formatter quoted(Formatter format) {
  return [format = std::move(format), text = ByteBuffer()](int64_t row, ByteBuffer& out) mutable {
    text.clear();
    format(row, text);
    append_json_string(text.view(), out);
  };
}

Formatter format_sequences(const Array& array, char open, const Formatter& item, char close) {
  return [=, lists = std::static_pointer_cast<arrow::ListArray>(array)](int64_t row, ByteBuffer& out) {
    out.append(open);
    for (int64_t i = lists->value_offset(row); i < lists->value_offset(row + 1); ++i) {
      if (i > lists->value_offset(row)) out.append(',');
      item(i, out);
    }
    out.append(close);
  };
}

Formatter format_structs(const arrow::StructArray& structs, JsonStyle style) {
  std::vector<std::pair<std::string, Formatter>> fields;
  for (int i = 0; i < structs.num_fields(); ++i) {
    ByteBuffer prefix;
    if (i > 0) prefix.append(',');
    if (!style.lists_structs) {
      append_json_string(structs.type()->field(i)->name(), prefix);
      prefix.append(':');
    }
    fields.emplace_back(prefix.view(), json_formatter(structs.field(i), style));
  }
  return [fields = std::move(fields), style](int64_t row, ByteBuffer& out) {
    out.append(style.lists_structs ? '[' : '{');
    for (const auto& [prefix, format] : fields) {
      out.append(prefix);
      format(row, out);
    }
    out.append(style.lists_structs ? ']' : '}');
  };
}

Formatter format_maps(const Array& array, JsonStyle style) {
  const auto& maps = static_cast<const arrow::MapArray&>(*array);
  const auto entry = [key = quoted(text_formatter(maps.keys())), item = json_formatter(maps.items(), style)](
                         int64_t i, ByteBuffer& out) {
    key(i, out);
    out.append(':');
    item(i, out);
  };
  return format_sequences(array, '{', entry, '}');
}

Formatter json_value_formatter(const Array& array, JsonStyle style) {
  const auto id = array->type_id();
  Formatter text = text_formatter(array, style);
  if (id == arrow::Type::STRING) {
    return [strings = std::static_pointer_cast<arrow::StringArray>(array)](int64_t row, ByteBuffer& out) {
      append_json_string(strings->GetView(row), out);
    };
  }
  if (arrow::is_floating(id)) {
    return [text, as_string = quoted(text), array, id](int64_t row, ByteBuffer& out) {
      const arrow::ArrayData& data = *array->data();
      const double value = id == arrow::Type::DOUBLE ? data.GetValues<double>(1)[row] : data.GetValues<float>(1)[row];
      (std::isfinite(value) ? text : as_string)(row, out);
    };
  }
  const bool is_json = (arrow::is_integer(id) && !style.quotes_integers) || arrow::is_decimal(id) ||
                       arrow::is_nested(id) || id == arrow::Type::BOOL;
  return is_json ? text : quoted(text);
}

}  // namespace

Formatter text_formatter(const Array& any_layout, JsonStyle style) {
  const Array array = to_plain(any_layout);
  switch (array->type_id()) {
    case arrow::Type::INT64:
      return format_values<int64_t>(array, kWriteInteger);
    case arrow::Type::FLOAT:
      return format_values<float>(array, kWriteFloat);
    case arrow::Type::DOUBLE:
      return format_values<double>(array, kWriteFloat);
    case arrow::Type::DATE32:
      return format_values<int32_t>(array, write_date);
    case arrow::Type::TIMESTAMP:
      return format_timestamps(array);
    case arrow::Type::LIST:
      return format_sequences(array, '[', json_formatter(static_cast<const arrow::ListArray&>(*array).values(), style),
                              ']');
    case arrow::Type::MAP:
      return format_maps(array, style);
    case arrow::Type::STRUCT:
      return format_structs(static_cast<const arrow::StructArray&>(*array), style);
    case arrow::Type::BINARY:
      return [blobs = std::static_pointer_cast<arrow::BinaryArray>(array)](int64_t row, ByteBuffer& out) {
        out.append(absl::Base64Escape(blobs->GetView(row)));
      };
    default:
      const Array text = check(arrow::compute::Cast(*array, arrow::utf8()), "a column cannot be written as text");
      return [strings = std::static_pointer_cast<arrow::StringArray>(text)](int64_t row, ByteBuffer& out) {
        out.append(strings->GetView(row));
      };
  }
}

Formatter json_formatter(const Array& any_layout, JsonStyle style) {
  const Array array = to_plain(any_layout);
  Formatter value = json_value_formatter(array, style);
  if (array->null_count() == 0) return value;
  return [array, value = std::move(value)](int64_t row, ByteBuffer& out) {
    array->IsNull(row) ? out.append("null") : value(row, out);
  };
}

void append_integer(int64_t number, ByteBuffer& out) { out.trim(kWriteInteger(number, out.extend(kLongestScalar))); }

void append_json_double(double number, ByteBuffer& out) {
  if (!std::isfinite(number)) out.append('"');
  out.trim(kWriteFloat(number, out.extend(kLongestScalar)));
  if (!std::isfinite(number)) out.append('"');
}

void append_json_string(std::string_view text, ByteBuffer& out) {
  char* next = out.extend(6 * text.size() + 2);
  *next++ = '"';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      next = fmt::format_to(next, "\\u{:04x}", int{letter});
      continue;
    }
    if (letter == '"' || letter == '\\') *next++ = '\\';
    *next++ = letter;
  }
  *next++ = '"';
  out.trim(next);
}

}  // namespace tilesaw
