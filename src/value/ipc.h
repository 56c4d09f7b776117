#pragma once

#include "value/batch.h"

// Arrow's own encoding of schemas and rows. Errors are thrown as DataError.
namespace tilesaw::ipc {

std::string write_schema(const Schema& schema);
std::shared_ptr<arrow::Schema> read_schema(Bytes message);

// Appends one message. The arrays are plain.
void write_rows(const arrow::RecordBatch& rows, ByteBuffer& out);
// The result points into the message.
std::shared_ptr<arrow::RecordBatch> read_rows(const std::shared_ptr<arrow::Schema>& schema,
                                              std::shared_ptr<arrow::Buffer> message);

// A stream is a schema, rows and then this.
inline constexpr Bytes kEndOfStream{"\xFF\xFF\xFF\xFF\0\0\0\0", 8};

// Checks a stream from outside, and refuses one that has or expands to more than is allowed. The table points
// into the stream, and nothing taken from it may outlive it.
std::shared_ptr<arrow::Table> read_stream(Bytes stream, size_t most_rows, size_t most_bytes);

}  // namespace tilesaw::ipc
