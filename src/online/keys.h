#pragma once

#include "store/store.h"
#include "value/column.h"

namespace tilesaw {

// Keys as the store knows them. They point into the column. A null is like zero or empty text, so check for it apart.
inline Vector<Key> store_keys(const Column& column) {
  Vector<Key> keys(column.size());
  for (size_t row = 0; row < column.words.size(); ++row) {
    keys[row] = Key::of({reinterpret_cast<const char*>(&column.words[row]), sizeof(Word)});
  }
  std::ranges::transform(column.bytes, keys.begin(), Key::of);
  return keys;
}

}  // namespace tilesaw
