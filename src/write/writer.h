#pragma once

#include <memory>

#include <arrow/util/type_fwd.h>

#include "base/parallel.h"
#include "files/output_file.h"
#include "value/batch.h"

namespace tilesaw {

// Takes batches that were made in parallel, and keeps them in order.
class Writer {
 public:
  Writer() = default;
  virtual ~Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // Does the heavy work, on any thread. Running the step that it returns appends the rows.
  virtual OrderedStep encode(const Batch& batch) = 0;
  virtual void finish() = 0;
};

// Reads none, snappy or zstd. Throws DefinitionError.
arrow::Compression::type parse_compression(std::string_view name);

// These write to a file that outlives them, and leave committing it to the caller.
std::unique_ptr<Writer> make_parquet_writer(const OutputFile& file, const Schema& schema,
                                            arrow::Compression::type compression);
// CSV or JSON lines, by the file's extension.
std::unique_ptr<Writer> make_text_writer(const OutputFile& file, const Schema& schema);

}  // namespace tilesaw
