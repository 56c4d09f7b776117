#include "online/erasure.h"

#include <cmath>

#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>

#include "text/format.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

constexpr uint8_t kFormatVersion = 1;
constexpr const char* kLog = " erasures";  // No source's name starts with a space.

Erasure::Hash hash_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

// The column outlives it.
Formatter speller(const Array& array, const Column& column) {
  if (!arrow::is_floating(array->type_id())) return text_formatter(array);
  return [&column](int64_t row, ByteBuffer& out) {
    const double number = word_to_double(column.words[row]);
    const bool is_whole = std::abs(number) < 0x1p63 && number == std::trunc(number);
    is_whole ? append_integer(static_cast<int64_t>(number), out) : append_json_double(number, out);
  };
}

}  // namespace

std::vector<Erasure::Hash> Erasure::hash_keys(std::span<const Array> parts) {
  std::vector<Hash> hashes(parts[0]->length(), {0, 1});
  for (ByteBuffer text; const Array& part : parts) {
    if (part->null_count() == part->length()) return std::vector(hashes.size(), kNullKey);
    const Array plain = to_plain(part);
    const Column column = from_arrow(plain);
    const Formatter spell = speller(plain, column);
    for (int64_t row = 0; Hash& hash : hashes) {
      if (column.is_valid(row) && hash != kNullKey) {
        text.clear();
        store_unaligned(text.extend(sizeof hash), std::array{hash.first, hash.second});
        spell(row, text);
        hash = hash_of(text.view());
      } else {
        hash = kNullKey;
      }
      ++row;
    }
  }
  return hashes;
}

Erasure::Hash Erasure::hash_event(Hash key, Instant time) { return hash_of(wire::to_bytes(std::pair(key, time))); }

std::vector<Erasure> Erasure::read_all(const Store& store) {
  std::vector<Erasure> erasures;
  for (LogPosition end = 1; erasures.size() < end;) {
    const LogSlice slice = store.read_log(kLog, erasures.size(), ~LogPosition{0});
    end = slice.end;
    for (const LogSlice::Entry& entry : slice.entries) {
      TileReader in(Bytes(entry.bytes.data(), entry.bytes.size()));
      if (const auto version = in.read<uint8_t>(); version != kFormatVersion) {
        throw StoreError("the store's erasures have format version {}, and this release reads version {}", version,
                         kFormatVersion);
      }
      wire::read(in, erasures.emplace_back());
    }
  }
  return erasures;
}

void Erasure::append_to(Store& store) const {
  const std::string bytes = static_cast<char>(kFormatVersion) + wire::to_bytes(*this);
  Write write{.must_last = false};  // The purge that ends an erasure waits for the disk.
  write.entries.push_back({.source = kLog,
                           .bytes = {.bytes = std::make_shared<Vector<char>>(bytes.begin(), bytes.end())},
                           .size = bytes.size(),
                           .rows = 1});
  store.append(write);
}

}  // namespace tilesaw
