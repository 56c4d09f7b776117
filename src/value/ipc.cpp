#include "value/ipc.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/table.h>
#include <simdjson.h>

#include "base/status.h"
#include "value/from_arrow.h"

namespace tilesaw::ipc {
namespace {

constexpr size_t kMessageAlignment = 8;

class BufferSink final : public arrow::io::OutputStream {
 public:
  explicit BufferSink(ByteBuffer& out) : out_(out), start_(out.size()) {}

  arrow::Status Write(const void* data, int64_t size) override {
    out_.append({static_cast<const char*>(data), static_cast<size_t>(size)});
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(out_.size() - start_); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  ByteBuffer& out_;
  size_t start_;
};

std::shared_ptr<arrow::Buffer> borrow(Bytes bytes) { return std::make_shared<arrow::Buffer>(bytes); }

// The most that any one value of a dictionary takes.
int64_t longest_value(const Array& values) {
  if (arrow::is_nested(values->type_id())) throw DataError("a dictionary of lists or structs is not supported");
  const Column column = from_arrow(values);
  int64_t longest = sizeof(Int128);
  for (const Bytes value : column.bytes) longest = std::max(longest, std::ssize(value));
  return longest;
}

// What the array adds as it becomes plain. Some layouts let a few bytes stand for many.
double expansion(const arrow::ArrayData& data) {
  const auto id = data.type->storage_id();
  if (id == arrow::Type::RUN_END_ENCODED || arrow::is_list_view(id) || arrow::is_union(id)) {
    throw DataError("the Arrow type {} is not supported", data.type->name());
  }
  const auto rows = static_cast<double>(data.length);
  double bytes = rows * (data.dictionary ? longest_value(arrow::MakeArray(data.dictionary)) : sizeof(Word));
  for (int64_t row = 0; arrow::is_binary_view_like(id) && row < data.length; ++row) {
    bytes += static_cast<uint32_t>(data.GetValues<arrow::BinaryViewType::c_type>(1)[row].size());
  }
  for (const auto& child : data.child_data) bytes += expansion(*child);
  return bytes;
}

}  // namespace

std::string write_schema(const Schema& schema) {
  return check(arrow::ipc::SerializeSchema(*to_arrow(schema)))->ToString();
}

std::shared_ptr<arrow::Schema> read_schema(Bytes message) {
  arrow::io::BufferReader in(arrow::Buffer::FromString(std::string(message)));
  arrow::ipc::DictionaryMemo none;
  return check(arrow::ipc::ReadSchema(&in, &none));
}

void write_rows(const arrow::RecordBatch& rows, ByteBuffer& out) {
  arrow::ipc::IpcWriteOptions options;
  options.alignment = kMessageAlignment;
  options.use_threads = false;
  arrow::ipc::IpcPayload payload;
  check(arrow::ipc::GetRecordBatchPayload(rows, options, &payload));
  out.reserve(arrow::ipc::GetPayloadSize(payload, options) + kEndOfStream.size());
  BufferSink sink(out);
  int32_t metadata_size = 0;
  check(arrow::ipc::WriteIpcPayload(payload, options, &sink, &metadata_size));
}

std::shared_ptr<arrow::RecordBatch> read_rows(const std::shared_ptr<arrow::Schema>& schema,
                                              std::shared_ptr<arrow::Buffer> message) {
  arrow::io::BufferReader in(std::move(message));
  const arrow::ipc::DictionaryMemo none;
  return check(arrow::ipc::ReadRecordBatch(schema, &none, {.use_threads = false}, &in));
}

std::shared_ptr<arrow::Table> read_stream(Bytes stream, size_t most_rows, size_t most_bytes) {
  constexpr std::string_view kSubject = "not a valid Arrow stream";
  constexpr size_t kMostBatches = 10'000;
  // Decompressed buffers come from the pool, which must outlive them.
  struct Owner {
    explicit Owner(size_t most) : pool(&counted, static_cast<int64_t>(most)) {}

    arrow::ProxyMemoryPool counted{arrow::default_memory_pool()};
    arrow::CappedMemoryPool pool;
    std::shared_ptr<arrow::Table> table;
  };
  const auto owner = std::make_shared<Owner>(most_bytes);
  const auto reader =
      check(arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(borrow(stream)),
                                                      {.memory_pool = &owner->pool, .use_threads = false}),
            kSubject);
  if (!simdjson::validate_utf8(reader->schema()->ToString())) throw DataError("{}: a name is not UTF-8", kSubject);
  arrow::RecordBatchVector batches;
  size_t rows = 0;
  double bytes = 0;
  while (auto batch = check(reader->Next(), kSubject)) {
    check(batch->ValidateFull(), kSubject);
    rows += batch->num_rows();
    if (rows > most_rows) throw DataError("there may be up to {} rows", most_rows);
    if (batches.size() == kMostBatches) throw DataError("an Arrow stream may have up to {} batches", kMostBatches);
    for (const auto& column : batch->column_data()) bytes += expansion(*column);
    if (bytes > static_cast<double>(most_bytes)) throw DataError("the rows expand to over {} MB", most_bytes >> 20);
    batches.push_back(std::move(batch));
  }
  owner->table = check(arrow::Table::FromRecordBatches(reader->schema(), batches), kSubject);
  return {owner, owner->table.get()};
}

}  // namespace tilesaw::ipc
