#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "value/word.h"

namespace tilesaw {

// XXH3, which is the same on every platform and in every release. Tiles store these.
inline uint64_t stable_hash(Bytes bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}
inline uint64_t stable_hash(Word word, uint64_t seed = 0) { return XXH3_64bits_withSeed(&word, sizeof word, seed); }

}  // namespace tilesaw
