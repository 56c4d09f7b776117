#include "store/ledger.h"

#include <absl/strings/ascii.h>

#include "store/log_entry.h"
#include "value/encoding.h"

namespace tilesaw::ledger {
namespace {

constexpr size_t kSliceBytes = size_t{8} << 20;

enum class Section : char {
  kBookmarks = 'b',
  kClaim = 'c',
  kEntry = 'e',
  kGeneration = 'g',
  kLog = 'l',
  kManifest = 'm',
  kNotices = 'n',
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

Notes get_notes(const lmdb::Transaction& transaction, Section section, std::string_view owner) {
  Notes notes;
  for (TileReader in(transaction.get(Address(section, number_of(owner))).value_or("")); !in.at_end();) {
    std::string& value = notes[in.read_value<std::string>()];
    value = in.read_value<Bytes>();
  }
  return notes;
}

void put_notes(lmdb::Transaction& transaction, Section section, std::string_view owner, const Notes& notes) {
  TileWriter out;
  for (const auto& [name, value] : notes) {
    if (value.empty()) continue;
    out.write_value(name);
    out.write_value(value);
  }
  transaction.put(Address(section, number_of(owner)), out.buffer().view());
}

// Changes nothing if the write is stale.
bool move_notes(lmdb::Transaction& transaction, const Write& write) {
  if (write.bookmarks.empty() && write.notices.empty()) return true;
  Notes marks = bookmarks(transaction, write.owner);
  for (const Write::Bookmark& bookmark : write.bookmarks) {
    if (std::exchange(marks[bookmark.name], bookmark.value) != bookmark.expected) return false;
  }
  put_notes(transaction, Section::kBookmarks, write.owner, marks);
  if (write.notices.empty()) return true;
  Notes notices = write.notices;
  notices.merge(get_notes(transaction, Section::kNotices, write.owner));
  put_notes(transaction, Section::kNotices, write.owner, notices);
  return true;
}

void add_entry(lmdb::Transaction& transaction, const Write::Entry& entry, const std::vector<Row>& duplicates) {
  const uint64_t source = number_of(entry.source);
  auto extent = get<LogExtent>(transaction, Address(Section::kLog, source));
  write_stored_entry(entry, duplicates, [&](size_t size) {
    return transaction.put(Address(Section::kEntry, source, extent.end++), size);
  });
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
  if (!move_notes(transaction, write)) return {.is_stale = true};
  std::pair<const Write::Entry*, uint64_t> source;
  const Verdict verdict(write, [&](const Write::Entry& entry, const Write::Claim& claim) -> std::optional<uint64_t> {
    if (source.first != &entry) source = {&entry, number_of(entry.source)};
    const auto earlier = transaction.put_if_absent(Address(Section::kClaim, source.second, claim.time, claim.identity),
                                                   bytes_of(claim.contents));
    return earlier.transform([](Bytes contents) { return TileReader(contents).read<uint64_t>(); });
  });
  if (!verdict.conflicts.empty()) return {.conflicts = verdict.conflicts};
  for (auto duplicates = verdict.duplicates.begin(); const Write::Entry& entry : write.entries) {
    if (duplicates->size() < entry.rows) add_entry(transaction, entry, *duplicates);
    ++duplicates;
  }
  Receipt receipt{.summary = write.summarize(verdict.duplicates)};
  if (has_key) keep_receipt(transaction, key, receipt.summary);
  return receipt;
}

LogSlice read_log(const lmdb::Transaction& transaction, std::string_view source, LogPosition from, LogPosition to) {
  const uint64_t number = number_of(source);
  const auto extent = get<LogExtent>(transaction, Address(Section::kLog, number));
  const uint64_t stamp = 1 + transaction.wipes();
  LogSlice slice{.first = extent.first,
                 .end = extent.end,
                 .stamp_before = stamp,
                 .stamp = stamp,
                 .notices = get_notes(transaction, Section::kNotices, source)};
  for (size_t bytes = 0; from >= extent.first && from < std::min(to, extent.end) && bytes < kSliceBytes; ++from) {
    const Bytes stored = transaction.get(Address(Section::kEntry, number, from)).value();
    slice.entries.push_back(read_stored_entry(stored));
    bytes += stored.size();
  }
  return slice;
}

Notes bookmarks(const lmdb::Transaction& transaction, std::string_view owner) {
  return get_notes(transaction, Section::kBookmarks, owner);
}

void replace_entries(lmdb::Transaction& transaction, std::string_view source,
                     const ErasableStore::Replacements& entries) {
  for (const auto& [position, bytes] : entries) {
    const Address address(Section::kEntry, number_of(source), position);
    if (transaction.get(address)) transaction.put(address, stored_without_duplicates(bytes));
  }
}

}  // namespace tilesaw::ledger
