#pragma once

#include <atomic>
#include <mutex>

#include "store/descriptor.h"

namespace tilesaw {

// A generation as one immutable file of records and hash indexes. docs/formats.md describes it.
class TableFileWriter {
 public:
  TableFileWriter(const std::filesystem::path& path, size_t tables);

  // Thread-safe.
  void put(size_t table, std::span<const Key> keys, std::span<const Bytes> records);
  // The file and its name are durable on return.
  void finish();

 private:
  struct Placed {
    uint64_t hash;
    uint64_t offset;
  };

  // Returns where the bytes went.
  uint64_t append(Bytes bytes);

  std::filesystem::path folder_;
  Descriptor file_;
  std::atomic<uint64_t> size_ = 0;
  std::mutex mutex_;
  std::vector<Vector<Placed>> tables_;
};

// Maps the file into memory, so that records are used in place.
std::shared_ptr<const Generation> open_table_file(const std::filesystem::path& path, uint64_t number,
                                                  std::string manifest);

}  // namespace tilesaw
