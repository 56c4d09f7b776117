#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/memory.h"

namespace tilesaw {

template <class T>
T load_unaligned(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store_unaligned(char* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Returns the end of the copy. Short values, the usual kind, are copied without a call.
inline char* copy_bytes(std::string_view bytes, char* to) {
  const char* const from = bytes.data();
  const size_t size = bytes.size();
  const auto copy_both_ends = [&]<class T>(T /*width*/) {
    store_unaligned(to, load_unaligned<T>(from));
    store_unaligned(to + size - sizeof(T), load_unaligned<T>(from + size - sizeof(T)));
  };
  if (size > 32) {
    std::memcpy(to, from, size);
  } else if (size >= 16) {
    copy_both_ends(__uint128_t());
  } else if (size >= 8) {
    copy_both_ends(uint64_t());
  } else if (size >= 4) {
    copy_both_ends(uint32_t());
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
}

// Bytes that grow at the end.
class ByteBuffer {
 public:
  size_t size() const { return size_; }
  char* data() { return storage_.data(); }
  std::string_view view() const { return {storage_.data(), size_}; }
  void clear() { size_ = 0; }
  Vector<char> release() {
    storage_.resize(std::exchange(size_, 0));
    return std::move(storage_);
  }

  // Adds `count` bytes for the caller to fill. Earlier pointers into the buffer become invalid.
  char* extend(size_t count) {
    if (count > storage_.size() - size_) [[unlikely]]
      grow(count);
    return storage_.data() + std::exchange(size_, size_ + count);
  }
  void reserve(size_t count) { trim(extend(count)); }
  // Takes back what lies from `end` on.
  void trim(const char* end) { size_ = end - storage_.data(); }

  void append(char byte) { *extend(1) = byte; }
  void append(std::string_view bytes) { copy_bytes(bytes, extend(bytes.size())); }

 private:
  [[gnu::noinline]] void grow(size_t count) {
    Vector<char> larger(std::max({size_ + count, 2 * storage_.size(), size_t{256}}));
    std::ranges::copy(view(), larger.data());
    storage_ = std::move(larger);
  }

  Vector<char> storage_;
  size_t size_ = 0;
};

}  // namespace tilesaw
