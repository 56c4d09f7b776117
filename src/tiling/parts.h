#pragma once

#include "base/byte_buffer.h"
#include "base/error.h"
#include "value/word.h"

namespace tilesaw {

// A run of byte strings, used in place: the offset of each and of their end, and then their bytes. Each has a flag.
class Parts {
 public:
  static constexpr uint32_t kFlag = uint32_t{1} << 31;

  Parts() = default;
  explicit Parts(const char* data) : data_(data) {}

  const char* start(size_t index) const { return data_ + (entry(index) & ~kFlag); }
  Bytes operator[](size_t index) const { return {start(index), start(index + 1)}; }
  void prefetch_place(size_t index) const { __builtin_prefetch(data_ + index * sizeof(uint32_t)); }
  bool is_flagged(size_t index) const { return entry(index + 1) & kFlag; }

 private:
  uint32_t entry(size_t index) const { return load_unaligned<uint32_t>(data_ + index * sizeof(uint32_t)); }

  const char* data_ = nullptr;
};

// Append each part to the buffer, and then call `end_part`.
class PartsWriter {
 public:
  PartsWriter(ByteBuffer& out, size_t count) : out_(out), start_(out.size()), next_entry_(start_) {
    out.extend((count + 1) * sizeof(uint32_t));
    end_part();
  }

  void end_part(bool flag = false) {
    const size_t offset = out_.size() - start_;
    if (offset >= Parts::kFlag) throw DataError("one key's tiles take over 2 GB");
    store_unaligned(out_.data() + next_entry_, static_cast<uint32_t>(offset) | (flag ? Parts::kFlag : 0));
    next_entry_ += sizeof(uint32_t);
  }

 private:
  ByteBuffer& out_;
  size_t start_;
  size_t next_entry_;
};

// Asks for the start of some bytes to be brought into the cache.
inline void prefetch(Bytes bytes, size_t most) {
  constexpr size_t kLine = 64;
  const size_t size = std::min(bytes.size(), most);
  for (size_t offset = 0; offset < size; offset += kLine) __builtin_prefetch(bytes.data() + offset);
  if (size > 0) __builtin_prefetch(bytes.data() + size - 1);
}

}  // namespace tilesaw
