#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <arrow/filesystem/type_fwd.h>
#include <arrow/util/type_fwd.h>

namespace tilesaw {

enum class FileFormat : uint8_t { kParquet, kCsv, kJsonLines };

// A local path, or one on S3.
struct Location {
  // A relative local path starts at `base`.
  static Location parse(const std::string& text, const std::filesystem::path& base = {});

  std::shared_ptr<arrow::fs::FileSystem> filesystem;
  std::string path;  // As the filesystem knows it.
  bool is_local = true;

  // As the user knows it.
  std::string name() const { return is_local ? path : "s3://" + path; }
  Location at(std::string other_path) const { return {filesystem, std::move(other_path), is_local}; }

  // By the file's extension, in any letter case. `format` throws DefinitionError for an unknown one.
  bool has_known_format() const;
  FileFormat format() const;
  arrow::Compression::type compression() const;
  // The extension that gives the format, in lower case.
  std::string extension() const;
};

// Lets go of S3's threads and connections. Call it before the process exits.
void finish_with_s3();

}  // namespace tilesaw
