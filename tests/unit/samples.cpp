#include "samples.h"

#include <array>
#include <cfloat>

#include <arrow/type.h>

namespace tilesaw {
namespace {

void add_value(const ValueType& type, bool is_wild, std::mt19937_64& random, ColumnBuilder& out) {
  const auto small = static_cast<int64_t>(random() % 200) - 50;
  switch (type.kind) {
    case Kind::kFloat: {
      const std::array wild = {0.0, -0.0, 1e300, -1e300, 0x1p-1074, 0x3p-1060, DBL_MAX, HUGE_VAL, -HUGE_VAL};
      return out.add(double_to_word(is_wild && random() % 16 == 0 ? wild[random() % wild.size()] : 0.01 * small));
    }
    case Kind::kUnsigned64:
      return out.add(unsigned_to_word(random() >> (is_wild ? 12 : 56)));
    case Kind::kWideDecimal:
      encoding::write_wide(out.buffer().extend(sizeof(Int128)),
                           Int128{small} * (Int128{1} << (is_wild ? 115 : 60)) + 1);
      return out.end_value();
    case Kind::kText:
      return out.add(std::string(small % 3 == 0, '\0') + std::string(small == 0 ? "" : std::to_string(small)));
    default:
      return out.add(is_wild ? small * (int64_t{1} << 44) + 1 : small);
  }
}

}  // namespace

std::vector<Operation> sample_operations() {
  std::vector<Operation> operations;
  for (const FunctionInfo& function : all_functions()) {
    Operation operation{.function = function.function, .precision = 6, .quantiles = {0, 0.5, 1}, .quantile_list = true};
    if (std::ranges::contains(function.parameters, "k")) operation.k = 3;
    for (const Type& type : {arrow::int64(), arrow::uint64(), arrow::float64(), arrow::decimal128(18, 2),
                             arrow::decimal128(38, 25), arrow::utf8()}) {
      if (function.input == FunctionInfo::Input::kNumber && is_text(type)) continue;
      operations.emplace_back(operation).bind(type);
    }
    operation.bucketed = true;
    operations.emplace_back(operation).bind(arrow::float64());
    operation.lists = Lists::kElementwise;
    operations.emplace_back(operation).bind(arrow::list(arrow::int64()));
  }
  return operations;
}

std::string describe(const Operation& operation) {
  return fmt::format("{} of {}{}{}", operation.info().names[0], type_name(operation.input.arrow),
                     operation.bucketed ? " by bucket" : "", operation.lists == Lists::kWhole ? "" : " elementwise");
}

SampleEvents::SampleEvents(const Operation& operation, size_t count, unsigned seed) {
  std::mt19937_64 random(seed);
  ColumnBuilder values(operation.input.form(), count);
  for (size_t i = 0; i < count; ++i) add_value(operation.input, seed % 2, random, values);
  values_ = values.finish();

  constexpr std::array<Bytes, 3> kBuckets = {"", "a", "b"};
  for (int64_t time = -20; events.size() < count; time += random() % 3 == 0) {
    Event& event = events.emplace_back(Event{.time = time, .bucket = kBuckets[random() % 3]});
    event.position = static_cast<Word>(random() % 3 * 2);
    if (values_.form == Form::kWord) {
      event.word = values_.words[events.size() - 1];
    } else {
      event.bytes = values_.bytes[events.size() - 1];
    }
  }
}

std::unique_ptr<Tile> tile_of(const Operation& operation, std::span<const Event> events) {
  auto tile = Tile::create(operation);
  for (const Event& event : events) tile->add(event);
  return tile;
}

std::string encoded(const Column& results, size_t row) {
  ByteBuffer bytes;
  results.append_item(row, bytes);
  return std::string(bytes.view());
}

std::string result_of(const Tile& tile, const Operation& operation) {
  ColumnBuilder out(operation.result_form(), 1);
  tile.finish(operation, out);
  return encoded(out.finish(), 0);
}

}  // namespace tilesaw
