#pragma once

#include "aggregate/wire.h"
#include "store/store.h"
#include "value/batch.h"

namespace tilesaw {

// What a store remembers of keys that were erased together, so that history does not bring them back.
struct Erasure {
  using Hash = std::pair<uint64_t, uint64_t>;
  static constexpr Hash kNullKey{};

  // How a view of a source made the key: names and their SQL, or none if it is plain columns.
  struct Derivation {
    auto operator<=>(const Derivation&) const = default;

    std::string source;
    std::vector<std::pair<std::string, std::string>> select;
  };

  // Of each row's values as text, so that a key is the same whether a column has it as 42, 42.0 or "42".
  static std::vector<Hash> hash_keys(std::span<const Array> parts);
  static Hash hash_event(Hash key, Instant time);

  // These throw StoreError.
  static std::vector<Erasure> read_all(const Store& store);
  void append_to(Store& store) const;

  std::vector<std::string> names;  // Of the key's parts, sorted without regard to case.
  std::vector<Derivation> derivations;
  Instant before = kDistantFuture;  // The keys' events before this are erased.
  std::vector<Hash> keys;
  std::vector<Hash> later_events;  // So are these, which were dated ahead.
};

template <>
struct wire::Members<Erasure::Derivation> {
  static auto of(auto& derivation) { return std::tie(derivation.source, derivation.select); }
};
template <>
struct wire::Members<Erasure> {
  static auto of(auto& erasure) {
    return std::tie(erasure.names, erasure.derivations, erasure.before, erasure.keys, erasure.later_events);
  }
};

}  // namespace tilesaw
