#include "offline/key_filter.h"

#include "base/vectorize.h"

namespace tilesaw {
namespace {

constexpr size_t kMostKeys = 4'000'000;  // A larger filter would not stay in the cache.
constexpr size_t kKeysPerWord = 8;       // About one key in twenty then passes by mistake.
constexpr size_t kTrialRows = 100'000;

uint64_t bits_for(uint64_t hash) {
  return uint64_t{1} << (hash >> 32) % 64 | uint64_t{1} << (hash >> 38) % 64 | uint64_t{1} << (hash >> 44) % 64;
}

}  // namespace

KeyFilter::KeyFilter(size_t expected_keys)
    : words_(expected_keys <= kMostKeys ? expected_keys / kKeysPerWord + 1 : 0, 0) {}

void KeyFilter::add(std::span<const uint64_t> hashes) {
  if (words_.empty()) return;
  for (const uint64_t hash : hashes) __builtin_prefetch(&word_for(hash), 1);  // An atomic would wait for each in turn.
  for (const uint64_t hash : hashes) {
    const std::atomic_ref word(word_for(hash));
    const uint64_t bits = bits_for(hash);
    if ((word.load(std::memory_order_relaxed) & bits) != bits) word.fetch_or(bits, std::memory_order_relaxed);
  }
}

TILESAW_VECTORIZED std::optional<Vector<Row>> KeyFilter::sift(std::span<const uint64_t> hashes) {
  if (words_.empty() || (tested_ > kTrialRows && 2 * passed_ > tested_)) return std::nullopt;
  Vector<Row> kept(hashes.size());
  size_t count = 0;
  for (Row row = 0; row < hashes.size(); ++row) {
    kept[row] = (bits_for(hashes[row]) & ~word_for(hashes[row])) == 0;
  }
  for (Row row = 0; row < hashes.size(); ++row) {  // Apart, so that the loads above overlap.
    const Row passes = kept[row];
    kept[count] = row;
    count += passes;
  }
  tested_ += hashes.size();
  passed_ += count;
  kept.resize(count);
  return count < hashes.size() ? std::optional(std::move(kept)) : std::nullopt;
}

}  // namespace tilesaw
