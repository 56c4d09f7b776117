#include "base/shelf.h"

#include <cstring>

#include <unistd.h>

#include "base/error.h"

namespace tilesaw {
namespace {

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

Shelf::~Shelf() {
  if (file_ >= 0) close(file_);
}

Shelf::Parcel Shelf::put(Vector<char> bytes) {
  if (memory::has_room()) return {.bytes = std::make_shared<const Vector<char>>(std::move(bytes))};
  std::call_once(opened_, [&] { file_ = memory::open_spill_file(); });
  const size_t offset = file_size_.fetch_add(bytes.size());
  transfer(pwrite, file_, bytes.data(), bytes.size(), offset);
  return {.file_offset = offset};
}

void Shelf::read(size_t file_offset, size_t size, char* into) const { transfer(pread, file_, into, size, file_offset); }

}  // namespace tilesaw
