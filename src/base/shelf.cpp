#include "base/shelf.h"

#include <cstring>
#include <utility>

#include <unistd.h>

#include "base/error.h"

namespace tilesaw {
namespace {

// A job may have many small shelves, and a process only so many open files.
constexpr size_t kOneFileBytes = size_t{64} << 20;

// Repeats pread or pwrite until all the bytes have moved.
template <class Move, class Byte>
void transfer(Move move, int file, Byte* data, size_t size, size_t offset) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = move(file, data + done, size - done, static_cast<off_t>(offset + done));
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) throw DataError("cannot spill to disk: {}", std::strerror(moved < 0 ? errno : EIO));
    done += moved;
  }
}

}  // namespace

class SpillFile {
 public:
  SpillFile() = default;
  ~SpillFile() { close(descriptor); }
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;

  const int descriptor = memory::open_spill_file();
  size_t size = 0;
};

void Parcel::read(size_t offset, size_t size, char* into) const {
  bytes ? void(std::memcpy(into, bytes->data() + offset, size))
        : transfer(pread, file->descriptor, into, size, file_offset + offset);
}

Parcel Shelf::put(Vector<char> bytes, double lifetime) {
  // Bytes that had to be mapped from a file show that there was no room for them.
  if (bytes.empty() || (memory::has_room() && memory::mapping_at(bytes.data()).empty()))
    return {.bytes = std::make_shared<const Vector<char>>(std::move(bytes))};
  Parcel parcel;
  {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<SpillFile>& file =
        files_[spilled_bytes_ < kOneFileBytes ? 0 : static_cast<size_t>(lifetime * files_.size())];
    parcel.file = file.lock();
    if (!parcel.file) file = parcel.file = std::make_shared<SpillFile>();
    parcel.file_offset = std::exchange(parcel.file->size, parcel.file->size + bytes.size());
    spilled_bytes_ += bytes.size();
  }
  transfer(pwrite, parcel.file->descriptor, bytes.data(), bytes.size(), parcel.file_offset);
  return parcel;
}

}  // namespace tilesaw
