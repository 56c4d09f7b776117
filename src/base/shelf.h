#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "base/memory.h"

namespace tilesaw {

class SpillFile;

// Bytes kept for later, in memory or on disk. Copies share them, and the last frees them.
struct Parcel {
  std::shared_ptr<const Vector<char>> bytes;  // Null if they are on disk.
  std::shared_ptr<SpillFile> file;
  size_t file_offset = 0;

  void read(size_t offset, size_t size, char* into) const;
};

// Makes parcels: in memory while there is room, then on disk. Thread-safe.
class Shelf {
 public:
  // `lifetime`, from 0 up to 1, says how late the parcel will be done with. Parcels that end together share a file,
  // so that the disk is freed early, often before the system has had to write to it.
  Parcel put(Vector<char> bytes, double lifetime = 0);

  size_t spilled_bytes() const { return spilled_bytes_; }

 private:
  std::mutex mutex_;
  std::array<std::weak_ptr<SpillFile>, 16> files_;
  size_t spilled_bytes_ = 0;
};

}  // namespace tilesaw
