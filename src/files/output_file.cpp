#include "files/output_file.h"

#include <random>

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/util/compression.h>

#include "base/status.h"

namespace tilesaw {

namespace fs = std::filesystem;

OutputFile::OutputFile(Location location) : location_(std::move(location)) {
  constexpr int64_t kBufferBytes = 1 << 14;
  const std::string name = location_.name();
  if (location_.is_local) {
    std::error_code ignored;
    if (fs::is_symlink(location_.path, ignored)) location_.path = fs::weakly_canonical(location_.path, ignored);
    const fs::path target(location_.path);
    if (fs::exists(target, ignored) && !fs::is_regular_file(target, ignored)) {
      throw DataError("{}: not a regular file", name);
    }
    if (target.has_parent_path()) fs::create_directories(target.parent_path(), ignored);
    temporary_path_ = target.parent_path() / fmt::format(".tilesaw-{:08x}.partial", std::random_device()());
  }
  file_ = check(location_.filesystem->OpenOutputStream(location_.is_local ? temporary_path_ : location_.path), name);
  if (std::error_code missing; location_.is_local) {  // A private file stays private when it is replaced.
    const auto existing = fs::status(location_.path, missing);
    if (!missing) fs::permissions(temporary_path_, existing.permissions(), missing);
  }
  stream_ = check(arrow::io::BufferedOutputStream::Create(kBufferBytes, arrow::default_memory_pool(), file_), name);
  if (location_.compression() != arrow::Compression::UNCOMPRESSED) {
    codec_ = check(arrow::util::Codec::Create(location_.compression(), 1));
    stream_ = check(arrow::io::CompressedOutputStream::Make(codec_.get(), stream_), name);
  }
}

OutputFile::~OutputFile() {
  if (committed_) return;
  // Aborting first keeps the streams' destructors from completing an upload.
  std::ignore = file_->Abort();
  std::ignore = stream_->Abort();
  std::error_code ignored;
  fs::remove(temporary_path_, ignored);
}

void OutputFile::commit() {
  check(stream_->Close(), location_.name());
  if (location_.is_local) check(location_.filesystem->Move(temporary_path_, location_.path), location_.name());
  committed_ = true;
}

}  // namespace tilesaw
