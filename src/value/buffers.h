#pragma once

#include <memory>

#include <arrow/buffer.h>

#include "base/byte_buffer.h"

namespace tilesaw {

// An Arrow buffer over storage that it keeps alive.
template <class Storage>
std::shared_ptr<arrow::Buffer> adopt(Storage storage, const void* data, size_t size) {
  struct Owner : arrow::Buffer {
    using arrow::Buffer::Buffer;
    Storage storage;
  };
  auto owner = std::make_shared<Owner>(static_cast<const uint8_t*>(data), size);
  owner->storage = std::move(storage);
  return owner;
}

template <class T>
std::shared_ptr<arrow::Buffer> adopt(Vector<T> values) {
  values.reserve(1);  // Consumers of the C data interface want no null pointers.
  const T* const data = values.data();
  const size_t size = values.size() * sizeof(T);
  return adopt(std::move(values), data, size);
}

inline std::shared_ptr<arrow::Buffer> adopt(ByteBuffer bytes) {
  const size_t size = bytes.size();
  if (size == 0) bytes.append('\0');
  const char* const data = bytes.view().data();
  return adopt(std::move(bytes), data, size);
}

}  // namespace tilesaw
