#include "store/dynamo_ledger.h"

#include "store/dynamo_admin.h"
#include "store/dynamo_pieces.h"
#include "store/log_entry.h"

// A reader may see a transaction's state a moment before its other items, or a swap may remove them meanwhile. So one
// that finds an item missing looks again.
namespace tilesaw::dynamo {
namespace {

constexpr size_t kSliceBytes = size_t{16} << 20;  // If all parts are full.
constexpr int kTimeoutsForContention = 6;
constexpr const char* kPurges = "purges";

std::string manifest_name(uint64_t generation) { return fmt::format("manifest:{}", generation); }

}  // namespace

Ledger::Ledger(const Address& address, bool may_create)
    : address_(address), client_(aws::kDynamoDb, address.aws), table_(client_, address.ledger) {
  if (std::string found = find_state(); !found.empty()) {
    State::from_bytes(std::move(found), table_);
  } else {
    may_create ? create() : table_.fail(fmt::format("there is no store in {}", client_.settings().region));
  }
}

std::string Ledger::find_state() const try { return table_.get(State::key()); } catch (const aws::Refusal& refusal) {
  if (refusal.code() == "ValidationException") table_.fail("the table has other keys than a store's");
  if (!is_missing_table(refusal)) throw;
  return "";
}

void Ledger::create() {
  if (!find_state().empty()) return;
  create_table(table_);
  State first;
  first.revise(0);
  first.birth = first.revision;
  table_.change({{first.to_change()}});  // Or another process was quicker.
}

State Ledger::state() {
  std::string bytes;
  state_readers_.join(bytes, [&](const std::vector<std::string*>& readers) {
    const std::string found = find_state();
    for (std::string* const reader : readers) *reader = found;
  });
  if (bytes.empty()) table_.fail("the store has vanished");
  return State::from_bytes(std::move(bytes), table_);
}

void Ledger::contend(const std::function<bool(State)>& attempt) {
  constexpr Duration kLongestPause = 100 * kMillisecond;  // Those that never wait would keep out one that waits longer.
  for (aws::Backoff backoff(kTimeoutsForContention * address_.aws.timeout, kLongestPause); !attempt(state());) {
    if (!backoff.pause()) table_.fail("other writers keep coming first; try again");
  }
}

Notes Ledger::notes(const State& state, const std::string& name) {
  const uint64_t wanted = state.extent(name).end;
  std::unique_lock lock(mutex_);
  if (!wanted) return {};
  if (known_notes_[name].first >= wanted) return known_notes_[name].second;
  lock.unlock();
  std::string bytes;
  table_.persist(fmt::format("the store has lost its {}", name), [&] {
    bytes = table_.get({name});
    return !bytes.empty() && TileReader(bytes).read<uint64_t>() >= wanted;
  });
  TileReader in(bytes);
  const auto revision = in.read<uint64_t>();
  Notes notes;
  while (!in.at_end()) {
    std::string& value = notes[in.read_value<std::string>()];
    value = in.read_value<std::string>();
  }
  lock.lock();
  known_notes_[name] = {revision, notes};
  return notes;
}

Change Ledger::set_notes(State& state, const std::string& name, const Notes& notes) const {
  TileWriter out;
  out.write<uint64_t>(state.extents[name].end = state.revision);
  for (const auto& [note, value] : notes) {
    out.write_value(Bytes(note));
    out.write_value(Bytes(value));
  }
  if (out.buffer().size() > kPartBytes)
    table_.fail(fmt::format("the {} would take over {} KB", name, kPartBytes >> 10));
  return {.item = {{name}, out.finish()}};
}

LogSlice Ledger::read_log(std::string_view source, LogPosition from, LogPosition to) {
  const std::string log = name_of("log", source);
  LogSlice slice;
  std::vector<Piece> pieces;
  table_.persist(fmt::format("the log of source {} has lost entries", source), [&] {
    const State now = state();
    const uint64_t stamp = now.birth + now.extent(kPurges).end;
    slice = {.first = now.extent(log).first,
             .end = now.extent(log).end,
             .stamp_before = stamp,
             .stamp = stamp,
             .notices = notes(now, name_of("notices", source))};
    pieces.clear();
    if (from < slice.first || from >= std::min(to, slice.end)) return true;
    size_t bytes = 0;
    for_each_piece(table_, log, from, std::min(to, slice.end), [&](LogPosition /*position*/, Piece piece) {
      bytes += piece.bytes.size() + piece.parts * kPartBytes;
      pieces.push_back(std::move(piece));
      return bytes < kSliceBytes;
    });
    return !pieces.empty() && fetch_pieces(table_, pieces);
  });
  for (Piece& piece : pieces) slice.entries.push_back(read_stored_entry(std::exchange(piece.bytes, {})));
  return slice;
}

void Ledger::purge_logs() {
  contend([&](State state) {
    state.revise(0);
    ++state.extents[kPurges].end;
    return table_.change({{state.to_change()}});
  });
  for (const State now = state(); const auto& [name, extent] : now.extents) {
    if (name.starts_with(name_of("log", "")) && extent.first > 0) purge_pieces(table_, name, extent.first);
  }
  purge_replaced(table_);
}

std::pair<State, std::string> Ledger::manifest() {
  State now;
  std::string manifest;
  table_.persist("the store has lost its manifest", [&] {
    now = state();
    manifest.clear();
    size_t parts = 0;
    table_.query({manifest_name(now.generation), 1}, now.manifest_parts, [&](uint64_t, const std::string& part) {
      manifest += part;
      return ++parts < now.manifest_parts;
    });
    return parts == now.manifest_parts;
  });
  return {std::move(now), std::move(manifest)};
}

size_t Ledger::put_manifest(uint64_t generation, Bytes manifest) const {
  std::vector<Item> parts;
  for (size_t start = 0; start < manifest.size(); start += kPartBytes) {
    parts.push_back({{manifest_name(generation), parts.size() + 1}, std::string(manifest.substr(start, kPartBytes))});
  }
  table_.write(parts);
  return parts.size();
}

void Ledger::remove_manifest(uint64_t generation) const {
  std::vector<Item> parts;
  table_.query({manifest_name(generation)}, kLastSort, [&](uint64_t part, const std::string& /*bytes*/) {
    parts.push_back({{manifest_name(generation), part}});
    return true;
  });
  table_.write(parts);
}

}  // namespace tilesaw::dynamo
