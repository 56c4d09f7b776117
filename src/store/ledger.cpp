#include "store/ledger.h"

#include <absl/strings/ascii.h>

#include "aggregate/tile_bytes.h"
#include "value/encoding.h"

namespace tilesaw::ledger {
namespace {

constexpr size_t kSliceBytes = size_t{8} << 20;

enum class Section : char {
  kClaim = 'c',
  kEntry = 'e',
  kGeneration = 'g',
  kLog = 'l',
  kManifest = 'm',
  kReceipt = 'r',
  kSignature = 's',
  kReceiptTime = 't',
  kVersion = 'v',
};

// A section's letter and then words, so that keys sort as their words do.
class Address {
 public:
  template <class... Words>
  explicit Address(Section section, Words... words) : bytes_{static_cast<char>(section)} {
    (encoding::write_word(&bytes_[std::exchange(size_, size_ + sizeof(Word))], static_cast<Word>(words)), ...);
  }

  static Word word_in(Bytes address, size_t index) { return encoding::read_word(&address[1 + index * sizeof(Word)]); }
  operator Bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 1 + 3 * sizeof(Word)> bytes_;
  size_t size_ = 1;
};

// One appender made all the revisions after `since`, up to `until`.
struct Signature {
  uint64_t appender = 0;
  uint64_t since = 0;
  uint64_t until = 0;
};

struct LogExtent {
  LogPosition first = 0;
  LogPosition end = 0;
};

template <class T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T get(const lmdb::Transaction& transaction, const Address& address) {
  const auto bytes = transaction.get(address);
  return bytes ? TileReader(*bytes).read<T>() : T();
}

uint64_t number_of(std::string_view source) { return stable_hash(absl::AsciiStrToLower(source)); }

void write_rows(const std::vector<Row>& rows, TileWriter& out) {
  out.write_size(rows.size());
  for (const Row row : rows) out.write<Row>(row);
}

std::vector<Row> read_rows(TileReader& in) {
  std::vector<Row> rows;
  for (size_t left = in.read_size(); left > 0; --left) rows.push_back(in.read<Row>());
  return rows;
}

// Gives the first row in conflict, if there is one.
std::optional<Row> stake_claims(lmdb::Transaction& transaction, const Write::Entry& entry,
                                std::vector<Row>& duplicates) {
  const uint64_t source = number_of(entry.source);
  for (const Write::Claim& claim : entry.claims) {
    if (!duplicates.empty() && duplicates.back() == claim.row) continue;
    const auto earlier = transaction.put_if_absent(Address(Section::kClaim, source, claim.time, claim.identity),
                                                   bytes_of(claim.contents));
    if (earlier && earlier != bytes_of(claim.contents)) return claim.row;
    if (earlier) duplicates.push_back(claim.row);
  }
  std::ranges::sort(duplicates);
  return std::nullopt;
}

void add_entry(lmdb::Transaction& transaction, const Write::Entry& entry, const std::vector<Row>& duplicates) {
  const uint64_t source = number_of(entry.source);
  auto extent = get<LogExtent>(transaction, Address(Section::kLog, source));
  TileWriter prefix;
  write_rows(duplicates, prefix);
  char* const room =
      transaction.put(Address(Section::kEntry, source, extent.end++), prefix.buffer().size() + entry.size);
  entry.bytes.read(0, entry.size, copy_bytes(prefix.buffer().view(), room));
  transaction.put(Address(Section::kLog, source), bytes_of(extent));
}

void forget_receipts_before(lmdb::Transaction& transaction, Instant time) {
  const Address first(Section::kReceiptTime);
  const Address end(Section::kReceiptTime, time);
  for (auto key = transaction.seek(first); key && *key < Bytes(end); key = transaction.seek(first)) {
    const std::string expired(*key);
    transaction.erase(Address(Section::kReceipt, Address::word_in(expired, 1), Address::word_in(expired, 2)));
    transaction.erase(expired);
  }
}

void keep_receipt(lmdb::Transaction& transaction, XXH128_hash_t key, Bytes summary) {
  const Instant now = wall_clock();
  forget_receipts_before(transaction, now - Write::kReplayableFor);
  transaction.put(Address(Section::kReceipt, key.high64, key.low64), summary);
  transaction.put(Address(Section::kReceiptTime, now, key.high64, key.low64), Bytes());
}

}  // namespace

uint64_t version(const lmdb::Transaction& transaction) {
  return get<uint64_t>(transaction, Address(Section::kVersion));
}

void set_version(lmdb::Transaction& transaction) {
  transaction.put_if_absent(Address(Section::kVersion), bytes_of(kFormatVersion));
}

uint64_t generation(const lmdb::Transaction& transaction) {
  return get<uint64_t>(transaction, Address(Section::kGeneration));
}

std::string manifest(const lmdb::Transaction& transaction) {
  return std::string(transaction.get(Address(Section::kManifest)).value_or(""));
}

void swap_generation(lmdb::Transaction& transaction, uint64_t number, Bytes manifest,
                     std::span<const BulkLoad::Trim> trims) {
  transaction.put(Address(Section::kGeneration), bytes_of(number));
  transaction.put(Address(Section::kManifest), manifest);
  for (const BulkLoad::Trim& trim : trims) {
    const uint64_t source = number_of(trim.source);
    auto extent = get<LogExtent>(transaction, Address(Section::kLog, source));
    extent.first = std::max(extent.first, trim.entries_before);
    transaction.put(Address(Section::kLog, source), bytes_of(extent));
    transaction.erase_range(Address(Section::kEntry, source), Address(Section::kEntry, source, extent.first));
    transaction.erase_range(Address(Section::kClaim, source), Address(Section::kClaim, source, trim.claims_before));
  }
}

void sign(lmdb::Transaction& transaction, uint64_t appender) {
  const auto last = get<Signature>(transaction, Address(Section::kSignature));
  const uint64_t previous = transaction.revision() - 1;
  const bool goes_on = last.appender == appender && last.until == previous;
  transaction.put(Address(Section::kSignature),
                  bytes_of(Signature{appender, goes_on ? last.since : previous, previous + 1}));
}

uint64_t last_foreign_revision(const lmdb::Transaction& transaction, uint64_t appender) {
  const auto last = get<Signature>(transaction, Address(Section::kSignature));
  return last.appender == appender && last.until == transaction.revision() ? last.since : transaction.revision();
}

Receipt append(lmdb::Transaction& transaction, const Write& write) {
  const bool has_key = !write.idempotency_key.empty();
  const XXH128_hash_t key = XXH3_128bits(write.idempotency_key.data(), write.idempotency_key.size());
  if (const auto first = has_key ? transaction.get(Address(Section::kReceipt, key.high64, key.low64)) : std::nullopt) {
    return {.is_replay = true, .summary = std::string(*first)};
  }
  std::vector<std::vector<Row>> duplicates(write.entries.size());
  for (size_t index = 0; index < write.entries.size(); ++index) {
    const Write::Entry& entry = write.entries[index];
    if (const auto row = stake_claims(transaction, entry, duplicates[index])) return {.conflict = {{index, *row}}};
    if (duplicates[index].size() < entry.rows) add_entry(transaction, entry, duplicates[index]);
  }
  Receipt receipt{.summary = write.summarize(duplicates)};
  if (has_key) keep_receipt(transaction, key, receipt.summary);
  return receipt;
}

LogSlice read_log(const lmdb::Transaction& transaction, std::string_view source, LogPosition from, LogPosition to) {
  const uint64_t number = number_of(source);
  const auto extent = get<LogExtent>(transaction, Address(Section::kLog, number));
  LogSlice slice{.first = extent.first, .end = extent.end};
  for (size_t bytes = 0; from >= extent.first && from < std::min(to, extent.end) && bytes < kSliceBytes; ++from) {
    const Bytes stored = transaction.get(Address(Section::kEntry, number, from)).value();
    TileReader in(stored);
    std::vector<Row> duplicates = read_rows(in);
    const Bytes rows = stored.substr(stored.size() - in.bytes_left());
    slice.entries.push_back({.bytes = Vector<char>(rows.size()), .duplicates = std::move(duplicates)});
    std::ranges::copy(rows, slice.entries.back().bytes.data());
    bytes += stored.size();
  }
  return slice;
}

}  // namespace tilesaw::ledger
