// Row groups are encoded in parallel and only then placed in the file, which parquet::arrow::FileWriter cannot do.

#include <arrow/array/array_nested.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include "base/names.h"
#include "base/status.h"
#include "write/parquet_pages.h"
#include "write/writer.h"

namespace tilesaw {
namespace {

using Buffer = std::shared_ptr<arrow::Buffer>;

// One leaf column of a row group, ready for the file.
struct ColumnChunk {
  arrow::BufferVector bytes;
  int64_t values = 0;
  int64_t uncompressed_size = 0;
  std::map<parquet::Encoding::type, int32_t> pages;
};

constexpr size_t kLargestPlainPage = size_t{1} << 28;

struct EncodedFile {
  Buffer bytes;
  std::shared_ptr<parquet::FileMetaData> metadata;
};

bool hides_elements(const arrow::Array& array) {
  const auto* lists = dynamic_cast<const arrow::ListArray*>(&array);
  for (int64_t row = 0; lists && lists->null_count() > 0 && row < lists->length(); ++row) {
    if (lists->value_length(row) > 0 && lists->IsNull(row)) return true;
  }
  return false;
}

class ParquetWriter final : public Writer {
 public:
  ParquetWriter(const OutputFile& file, const Schema& schema, arrow::Compression::type compression)
      : file_(file),
        schema_(to_arrow(schema)),
        compression_(compression),
        properties_(parquet::WriterProperties::Builder()
                        .compression(compression)
                        ->disable_dictionary()
                        ->disable_statistics()
                        ->disable_write_page_index()
                        ->max_row_group_length(std::numeric_limits<int64_t>::max())
                        ->build()),
        empty_(encode_file(*check(arrow::Table::MakeEmpty(schema_)), false).metadata),
        metadata_(parquet::FileMetaDataBuilder::Make(empty_->schema(), properties_)) {
    write(std::make_shared<arrow::Buffer>(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  OrderedStep encode(const Batch& batch) override {
    std::vector<ColumnChunk> chunks;
    for (int column = 0; column < schema_->num_fields(); ++column) {
      const Array& array = batch.columns[column];
      const bool is_plain = has_plain_pages(*array->type()) && !hides_elements(*array);
      if (!is_plain || !add_plain_chunks(*array, chunks)) add_arrow_chunks(schema_->field(column), array, chunks);
    }
    return [this, chunks = std::move(chunks), rows = static_cast<int64_t>(batch.rows)] {
      parquet::RowGroupMetaDataBuilder& group = *metadata_->AppendRowGroup();
      group.set_num_rows(rows);
      const int64_t start = position();
      for (const ColumnChunk& chunk : chunks) {
        const int64_t offset = position();
        for (const Buffer& bytes : chunk.bytes) write(bytes);
        group.NextColumnChunk()->Finish(chunk.values, 0, -1, offset, position() - offset, chunk.uncompressed_size,
                                        false, false, {}, chunk.pages);
      }
      group.Finish(position() - start);
    };
  }

  void finish() override {
    const auto footer = check(arrow::io::BufferOutputStream::Create());
    parquet::WriteFileMetaData(*metadata_->Finish(empty_->key_value_metadata()), footer.get());
    write(check(footer->Finish()));
  }

 private:
  int64_t position() const { return check(file_.stream()->Tell(), file_.location().name()); }
  void write(const Buffer& bytes) const { check(file_.stream()->Write(bytes), file_.location().name()); }

  EncodedFile encode_file(const arrow::Table& table, bool with_rows) const {
    const std::string subject = file_.location().name() + " cannot hold a column";
    const auto sink = check(arrow::io::BufferOutputStream::Create());
    const auto writer =
        check(parquet::arrow::FileWriter::Open(*table.schema(), arrow::default_memory_pool(), sink, properties_,
                                               parquet::ArrowWriterProperties::Builder().store_schema()->build()),
              subject);
    if (with_rows) check(writer->WriteTable(table, table.num_rows()), subject);
    check(writer->Close(), subject);
    return {.bytes = check(sink->Finish()), .metadata = writer->metadata()};
  }

  Buffer compress(const Buffer& bytes) const {
    const auto codec = check(arrow::util::Codec::Create(compression_));
    const Buffer room = check(arrow::AllocateBuffer(codec->MaxCompressedLen(bytes->size(), bytes->data())));
    return arrow::SliceBuffer(room, 0,
                              check(codec->Compress(bytes->size(), bytes->data(), room->size(), room->mutable_data())));
  }

  // Adds nothing if the column needs more than one page.
  bool add_plain_chunks(const arrow::Array& array, std::vector<ColumnChunk>& chunks) const {
    const std::vector<PlainPage> pages = encode_plain_pages(array);
    if (std::ranges::any_of(pages,
                            [](const PlainPage& page) { return std::cmp_greater(page.size(), kLargestPlainPage); }))
      return false;
    for (const PlainPage& page : pages) {
      const bool is_compressed = compression_ != arrow::Compression::UNCOMPRESSED;
      arrow::BufferVector bytes =
          is_compressed ? std::vector{compress(check(arrow::ConcatenateBuffers(page.body)))} : page.body;
      const Buffer header = page.header(is_compressed ? bytes[0]->size() : page.size());
      bytes.insert(bytes.begin(), header);
      chunks.push_back({.bytes = std::move(bytes),
                        .values = page.levels,
                        .uncompressed_size = header->size() + page.size(),
                        .pages = {{parquet::Encoding::PLAIN, 1}}});
    }
    return true;
  }

  // Has Arrow write the column as a file of its own, and takes the chunks out of that.
  void add_arrow_chunks(const std::shared_ptr<arrow::Field>& field, const Array& array,
                        std::vector<ColumnChunk>& chunks) const {
    const EncodedFile encoded = encode_file(*arrow::Table::Make(arrow::schema({field}), {array}), true);
    for (int leaf = 0; leaf < encoded.metadata->num_columns(); ++leaf) {
      const auto described = encoded.metadata->RowGroup(0)->ColumnChunk(leaf);
      ColumnChunk& chunk = chunks.emplace_back(
          ColumnChunk{.values = described->num_values(), .uncompressed_size = described->total_uncompressed_size()});
      chunk.bytes = {
          arrow::SliceBuffer(encoded.bytes, described->data_page_offset(), described->total_compressed_size())};
      for (const auto& stats : described->encoding_stats()) chunk.pages[stats.encoding] = stats.count;
    }
  }

  const OutputFile& file_;
  std::shared_ptr<arrow::Schema> schema_;
  arrow::Compression::type compression_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::shared_ptr<parquet::FileMetaData> empty_;  // Of a file with this schema and no rows.
  std::unique_ptr<parquet::FileMetaDataBuilder> metadata_;
};

}  // namespace

arrow::Compression::type parse_compression(std::string_view name) {
  const std::vector<std::string> names = {"none", "snappy", "zstd"};
  const auto found = find_name(names, name);
  if (!found) throw DefinitionError("{}", unknown_name("compression", name, names));
  return std::array{arrow::Compression::UNCOMPRESSED, arrow::Compression::SNAPPY, arrow::Compression::ZSTD}[*found];
}

std::unique_ptr<Writer> make_parquet_writer(const OutputFile& file, const Schema& schema,
                                            arrow::Compression::type compression) {
  return std::make_unique<ParquetWriter>(file, schema, compression);
}

}  // namespace tilesaw
