#include "skew/served.h"

#include <absl/strings/ascii.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include "base/status.h"
#include "files/output_file.h"
#include "plan/fingerprint.h"
#include "read/table_reader.h"
#include "value/from_arrow.h"
#include "value/hash.h"

namespace tilesaw::served {
namespace {

constexpr const char* kFormatVersion = "1";
constexpr const char* kVersionKey = "tilesaw.version";
constexpr const char* kServiceKey = "tilesaw.service";
constexpr std::string_view kFeaturePrefix = "tilesaw.feature.";

std::string hash_of(const std::string& text) { return fmt::format("{:016x}", stable_hash(text)); }

}  // namespace

std::string column_of(const SourceDefinition& source, std::string_view fact) {
  return fmt::format("__{}__{}", absl::AsciiStrToLower(source.name), fact);
}

Location folder(const Definitions& definitions, const std::string& given) {
  return Location::parse(given.empty() ? (definitions.base / ".tilesaw" / "served").string() : given);
}

Header Header::of(const Definitions& definitions, const Service& service,
                  const std::function<const View&(size_t join)>& view_of) {
  Header header{.service = service.definition.name};
  for (size_t number = 0; const JoinDefinition& join : service.definition.joins) {
    const View& view = view_of(number++);
    const LeadingEdge& edge = definitions.views[join.view].edge;
    std::string whole =
        fmt::format("{} {} {} {}", fingerprint_view(view), static_cast<int>(edge.kind), edge.schedule, edge.delay);
    for (const Marked& key : join.spine_keys) whole += ' ' + absl::AsciiStrToLower(key.text);
    for (const size_t feature : join.features) {
      header.meanings[definitions.output_name(join, feature)] =
          hash_of(fmt::format("{} {}", fingerprint_values(view, view.features[feature]), whole));
    }
  }
  for (size_t output = 0; service.derived && output < service.derived->outputs().size(); ++output) {
    const RowProgram::Lineage lineage = service.derived->lineage(output);
    std::set<std::string> used;
    for (const size_t column : lineage.columns) {
      const Field& field = service.scope[column];
      used.insert(column < service.input_count ? type_name(field.type) : header.meanings[field.name]);
    }
    header.meanings[service.derived->outputs()[output].name] =
        hash_of(fmt::format("{} {} {}", lineage.text, lineage.selected, used));
  }
  return header;
}

void write(const Location& file, const Vectors& vectors) {
  const auto metadata = arrow::key_value_metadata({kVersionKey, kServiceKey}, {kFormatVersion, vectors.header.service});
  for (const auto& [name, meaning] : vectors.header.meanings)
    metadata->Append(std::string(kFeaturePrefix) + name, meaning);
  OutputFile out(file);
  check(parquet::arrow::WriteTable(*vectors.table->ReplaceSchemaMetadata(metadata), arrow::default_memory_pool(),
                                   out.stream(), parquet::DEFAULT_MAX_ROW_GROUP_LENGTH,
                                   parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build(),
                                   parquet::ArrowWriterProperties::Builder().store_schema()->build()),
        file.name());
  out.commit();
}

Vectors read(const Location& file) {
  const auto input = check(file.filesystem->OpenInputFile(file.path), file.name());
  const auto reader = check(parquet::arrow::OpenFile(input, arrow::default_memory_pool()), file.name());
  Vectors vectors{.table = check(reader->ReadTable(), file.name())};
  std::unordered_map<std::string, std::string> metadata;
  if (const auto& stored = vectors.table->schema()->metadata()) stored->ToUnorderedMap(&metadata);
  if (!metadata.contains(kVersionKey) || !vectors.table->GetColumnByName(kAt)) {
    throw DataError("{} was not written by `serve --log`", file.name());
  }
  if (metadata[kVersionKey] != kFormatVersion) throw DataError("{} is from a later release of tilesaw", file.name());
  vectors.header.service = metadata[kServiceKey];
  for (const auto& [key, meaning] : metadata) {
    if (key.starts_with(kFeaturePrefix)) vectors.header.meanings[key.substr(kFeaturePrefix.size())] = meaning;
  }
  return vectors;
}

Vector<Word> words_of(const arrow::Table& table, const std::string& column, Word absent) {
  const auto found = table.GetColumnByName(column);
  Column values = found ? from_arrow(contiguous(*found)) : Column::nulls(Form::kWord, table.num_rows());
  if (values.form != Form::kWord) throw DataError("the served vectors' column {} has been changed to text", column);
  for (size_t row = 0; row < values.size(); ++row)
    values.words[row] = values.is_valid(row) ? values.words[row] : absent;
  return std::move(values.words);
}

}  // namespace tilesaw::served
