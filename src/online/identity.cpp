#include "online/identity.h"

#include <absl/strings/ascii.h>
#include <arrow/array/array_base.h>

#include "online/keys.h"
#include "plan/arrival.h"
#include "text/evidence.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

uint64_t hash_double(Word word, uint64_t seed) {
  const double number = word_to_double(word);
  const bool is_whole = std::abs(number) < 0x1p63 && number == std::trunc(number);
  return is_whole ? stable_hash(static_cast<Word>(number), seed) : stable_hash(word, seed + 1);
}

uint64_t hash_value(Word word, Kind kind, uint64_t seed) {
  return kind == Kind::kFloat ? hash_double(word, seed) : stable_hash(word, seed);
}

uint64_t hash_value(Bytes bytes, Kind kind, uint64_t seed) {
  if (kind == Kind::kText && !bytes.empty() && (absl::ascii_isdigit(bytes[0]) || bytes[0] == '-')) {
    if (const auto integer = read_as(Reading::kInteger, bytes)) return stable_hash(*integer, seed);
    const auto number = bytes.contains('.') ? read_as(Reading::kPointNumber, bytes) : std::nullopt;
    if (number && round_trips(bytes, *number)) return hash_double(*number, seed);
  }
  return stable_hash(bytes, seed + 2);
}

}  // namespace

Vector<Word> hash_contents(const Source& source, const Batch& batch, std::span<const Instant> times) {
  Vector<Word> hashes(times.size());
  std::ranges::transform(times, hashes.begin(), [](Instant time) { return stable_hash(time); });
  for (size_t index = 0; index < batch.columns.size(); ++index) {
    const Array& array = batch.columns[index];
    if (index == source.time || tells_arrival(source, index) || array->null_count() == array->length()) continue;
    const uint64_t seed = stable_hash(absl::AsciiStrToLower(source.data.schema()[index].name));
    const Kind kind = ValueType::of(array->type()).kind;
    const Column column = from_arrow(array);
    column.visit([&](auto values) {
      for (size_t row = 0; row < hashes.size(); ++row) {
        if (column.is_valid(row)) hashes[row] ^= static_cast<Word>(hash_value(values[row], kind, seed));
      }
    });
  }
  return hashes;
}

Vector<Write::Claim> make_claims(const SourceRows& rows, const std::map<Fingerprint, Column>& keys) {
  const Vector<Key> ids = store_keys(*rows.id);
  std::vector<Vector<Key>> hashes;
  for (const auto& [fingerprint, column] : keys) hashes.push_back(store_keys(column));
  Vector<Write::Claim> claims;
  for (Row row = 0; row < ids.size(); ++row) {
    if (!rows.id->is_valid(row)) continue;
    const auto contents = static_cast<uint64_t>(rows.contents[row]);
    const auto claim = [&](uint64_t identity) { claims.push_back({rows.times[row], identity, contents, row}); };
    claim(contents);
    for (auto hash = hashes.begin(); const auto& [fingerprint, column] : keys) {
      const uint64_t key = (*hash++)[row].hash;
      if (column.is_valid(row)) claim(stable_hash(ids[row].bytes, key ^ fingerprint));
    }
  }
  std::ranges::stable_sort(claims, {}, &Write::Claim::time);
  return claims;
}

}  // namespace tilesaw
