#include "tiling/finished.h"

namespace tilesaw::finished {
namespace {

// A flagged part is a value. Of the others, a null is empty.
constexpr char kOverflow = 1;

}  // namespace

void write(const FeatureValues& values, Row row, ByteBuffer& out) {
  PartsWriter features(out, values.columns.size());
  for (size_t index = 0; const Column& column : values.columns) {
    if (!column.is_valid(row)) {
      if (std::ranges::binary_search(values.overflows, std::pair(index, row))) out.append(kOverflow);
    } else if (column.form == Form::kWord) {
      store_unaligned(out.extend(sizeof(Word)), column.words[row]);
    } else {
      out.append(column.bytes[row]);
    }
    features.end_part(column.is_valid(row));
    ++index;
  }
}

FeatureValues read(std::span<const Bytes> rows, std::span<const Wanted> features, std::span<const Column> blank) {
  constexpr size_t kAhead = 8;
  FeatureValues values;
  std::vector<ColumnBuilder> builders;
  for (const Wanted& feature : features) builders.emplace_back(feature.form, rows.size());
  for (Row row = 0; row < rows.size(); ++row) {
    if (row + kAhead < rows.size()) prefetch(rows[row + kAhead], 1024);
    const Parts stored(rows[row].data());
    for (size_t i = 0; i < features.size(); ++i) {
      ColumnBuilder& out = builders[i];
      if (rows[row].empty()) {
        blank[i].is_valid(0) ? blank[i].visit([&](auto only) { out.add(only[0]); }) : out.add_null();
      } else if (const Bytes value = stored[features[i].column]; stored.is_flagged(features[i].column)) {
        features[i].form == Form::kWord ? out.add(load_unaligned<Word>(value.data())) : out.add(value);
      } else {
        if (!value.empty()) values.overflows.emplace_back(i, row);
        out.add_null();
      }
    }
  }
  for (ColumnBuilder& builder : builders) values.columns.push_back(builder.finish());
  return values;
}

}  // namespace tilesaw::finished
