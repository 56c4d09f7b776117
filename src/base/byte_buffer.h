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

// Bytes that grow at the end.
class ByteBuffer {
 public:
  size_t size() const { return size_; }
  char* data() { return storage_.data(); }
  std::string_view view() const { return {storage_.data(), size_}; }
  void clear() { size_ = 0; }

  // Adds `count` bytes for the caller to fill. Earlier pointers into the buffer become invalid.
  char* extend(size_t count) {
    if (count > storage_.size() - size_) [[unlikely]]
      grow(count);
    return storage_.data() + std::exchange(size_, size_ + count);
  }
  // Takes back what lies from `end` on.
  void trim(const char* end) { size_ = end - storage_.data(); }

  void append(char byte) { *extend(1) = byte; }
  void append(std::string_view bytes) { std::ranges::copy(bytes, extend(bytes.size())); }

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
