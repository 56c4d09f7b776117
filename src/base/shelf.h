#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/memory.h"

namespace tilesaw {

// Keeps bytes for later: in memory while there is room, then in a file that goes when this does. Thread-safe.
class Shelf {
 public:
  struct Parcel {
    std::shared_ptr<const Vector<char>> bytes;  // Null if they are on disk.
    size_t file_offset = 0;
  };

  Shelf() = default;
  ~Shelf();
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;

  Parcel put(Vector<char> bytes);
  // Reads part of a parcel that is on disk.
  void read(size_t file_offset, size_t size, char* into) const;
  size_t spilled_bytes() const { return file_size_; }

 private:
  std::once_flag opened_;
  int file_ = -1;
  std::atomic<size_t> file_size_ = 0;
};

}  // namespace tilesaw
