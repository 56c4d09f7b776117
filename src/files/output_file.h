#pragma once

#include <memory>

#include <arrow/io/type_fwd.h>

#include "files/location.h"

namespace tilesaw {

// A file that appears whole, on `commit`, or not at all. Until then any file of that name is left as it is.
class OutputFile {
 public:
  // Compresses if the name ends in .gz or .zst.
  explicit OutputFile(Location location);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const Location& location() const { return location_; }
  const std::shared_ptr<arrow::io::OutputStream>& stream() const { return stream_; }
  void commit();

 private:
  Location location_;
  std::string temporary_path_;  // Empty on S3, where an upload is invisible until it completes.
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
  bool committed_ = false;
};

}  // namespace tilesaw
