#include "store/dynamo_pieces.h"

#include "aggregate/tile_bytes.h"
#include "base/parallel.h"
#include "base/random.h"

namespace tilesaw::dynamo {
namespace {

constexpr const char* kUploads = "uploads";
constexpr const char* kReplaced = "replaced";
// A sequence is one partition, which takes 500 KB a second in transactions.
constexpr size_t kMostBytesInRuns = size_t{8} << 10;
constexpr size_t kPartsSentAtOnce = 200;
constexpr Duration kLongestUpload = kDay;
constexpr uint64_t kUploadsInMicrosecond = 1024;

ItemKey part_key(uint64_t upload, size_t part) { return {fmt::format("part:{}:{}", upload, part)}; }

// An upload's record has the number of its parts, and then this once they are being removed.
constexpr char kDoomed = '!';

void remove_upload(const Table& table, uint64_t number, const std::string& record) {
  const ItemKey key{kUploads, number};
  if (!record.ends_with(kDoomed) && !table.change({{{.item = {key, record + kDoomed}, .expected = record}}})) return;
  std::vector<Item> parts;
  for (size_t part = std::stoull(record); part-- > 0;) parts.push_back({part_key(number, part)});
  table.write(parts);
  table.write({{{key}}});
}

std::string to_bytes(const Piece& piece) {
  TileWriter out;
  out.write<Instant>(piece.earliest);
  out.write<Instant>(piece.latest);
  for (const size_t number : {piece.upload, piece.first_part, piece.parts}) out.write_size(number);
  out.write_value(Bytes(piece.bytes));
  return out.finish();
}

std::vector<Piece> pieces_in(Bytes run) {
  std::vector<Piece> pieces;
  for (TileReader in(run); !in.at_end();) {
    pieces.push_back({.earliest = in.read<Instant>(),
                      .latest = in.read<Instant>(),
                      .upload = in.read_size(),
                      .first_part = in.read_size(),
                      .parts = in.read_size(),
                      .bytes = in.read_value<std::string>()});
  }
  return pieces;
}

// The run that holds a position, as it is stored and as it is to be.
class RunEdit {
 public:
  RunEdit(const Table& table, const std::string& sequence, LogPosition position) : table_(table), key_{sequence} {
    const auto take = [&](LogPosition end, std::string run) {
      key_.sort = end;
      stored_ = std::move(run);
      return false;
    };
    table.query({sequence, position + 1}, kLastSort, take, 1);
    pieces = pieces_in(stored_);
    if (key_.sort - pieces.size() <= position && !pieces.empty()) index = pieces.size() - (key_.sort - position);
  }

  // The pieces that have left the run are listed apart, as nothing else says where their parts are.
  void commit(std::span<const Piece> left, std::optional<Change> commitment = {}) const {
    std::vector<Change> changes = {{.item = {key_}, .expected = stored_}};
    for (const Piece& piece : pieces) changes[0].item.value += to_bytes(piece);
    Item listed{{kReplaced, random_number() % kLastSort}};
    for (const Piece& piece : left) listed.value += piece.parts > 0 ? to_bytes(piece) : "";
    if (!listed.value.empty()) changes.push_back({std::move(listed)});
    if (commitment) changes.push_back(std::move(*commitment));
    if (!table_.change(changes)) table_.fail("a compaction changed the log meanwhile; try again");
  }

  std::vector<Piece> pieces;
  std::optional<size_t> index;  // Of the position's piece, if it is there.

 private:
  const Table& table_;
  ItemKey key_;
  std::string stored_;
};

}  // namespace

void Upload::move_to_parts(Piece& piece) {
  if (!number_) number_ = wall_clock() * kUploadsInMicrosecond + random_number() % kUploadsInMicrosecond;
  const std::string bytes = std::exchange(piece.bytes, {});
  piece.upload = number_;
  piece.first_part = parts_;
  for (; piece.parts * kPartBytes < bytes.size(); ++piece.parts) {
    unsent_.push_back({part_key(number_, parts_++), bytes.substr(piece.parts * kPartBytes, kPartBytes)});
    if (unsent_.size() == kPartsSentAtOnce) flush();
  }
}

void Upload::add(const std::string& sequence, Piece piece) {
  if (bytes_in_runs_ + piece.bytes.size() > kMostBytesInRuns) move_to_parts(piece);
  bytes_in_runs_ += piece.bytes.size();
  const std::string listed = to_bytes(piece);
  const auto last = std::ranges::find_last(runs_, sequence, &Run::sequence);
  const bool fits = !last.empty() && last[0].value.size() + listed.size() <= Run::kMostBytes;
  Run& run = fits ? last[0] : runs_.emplace_back(sequence);
  run.value += listed;
  ++run.pieces;
}

void Upload::flush() {
  const std::string record = std::to_string(parts_);
  if (!table_.change({{{.item = {{kUploads, number_}, record}, .expected = record_}}})) {
    table_.fail("an upload of events was interrupted; try again");
  }
  record_ = record;
  table_.write(std::exchange(unsent_, {}));
}

void Upload::finish() {
  if (!unsent_.empty()) flush();
}

std::optional<Change> Upload::commitment() const {
  if (record_.empty()) return std::nullopt;
  return Change{.item = {{kUploads, number_}}, .expected = record_};
}

void Upload::discard() const {
  if (!record_.empty()) remove_upload(table_, number_, record_);
}

void sweep_uploads(const Table& table) {
  table.query({kUploads}, (wall_clock() - kLongestUpload) * kUploadsInMicrosecond,
              [&](uint64_t number, const std::string& record) {
                remove_upload(table, number, record);
                return true;
              });
}

void for_each_piece(const Table& table, const std::string& sequence, LogPosition from, LogPosition to,
                    const std::function<bool(LogPosition, Piece)>& visit) {
  if (from >= to) return;
  const auto visit_run = [&](LogPosition end, const std::string& run) {
    std::vector<Piece> pieces = pieces_in(run);
    const LogPosition first = end - pieces.size();
    for (; from >= first && from < std::min(end, to); ++from) {
      if (!visit(from, std::move(pieces[from - first]))) return false;
    }
    return from == end && from < to;
  };
  table.query({sequence, from + 1}, kLastSort, visit_run, to - from);
}

bool fetch_pieces(const Table& table, std::span<Piece> pieces) {
  std::vector<ItemKey> keys;
  for (const Piece& piece : pieces) {
    for (size_t part = 0; part < piece.parts; ++part) keys.push_back(part_key(piece.upload, piece.first_part + part));
  }
  std::vector<std::string> parts = table.get(keys);
  if (std::ranges::any_of(parts, &std::string::empty)) return false;
  for (auto part = parts.begin(); Piece& piece : pieces) {
    for (; piece.parts > 0; --piece.parts) piece.bytes += std::exchange(*part++, {});
  }
  return true;
}

void sweep_pieces(const Table& table, const std::string& sequence, LogPosition first) {
  std::vector<Item> parts;
  std::vector<Item> runs;
  // Parts go first, as only their runs say where they are.
  const auto remove = [&] {
    stop_if_cancelled();
    table.write(std::exchange(parts, {}));
    table.write(std::exchange(runs, {}));
  };
  table.query({sequence}, first, [&](LogPosition end, const std::string& run) {
    for (const Piece& piece : pieces_in(run)) {
      for (size_t part = 0; part < piece.parts; ++part)
        parts.push_back({part_key(piece.upload, piece.first_part + part)});
    }
    runs.push_back({{sequence, end}});
    if (parts.size() + runs.size() >= kPartsSentAtOnce) remove();
    return true;
  });
  remove();
}

void replace_piece(const Table& table, const std::string& sequence, LogPosition position, std::string bytes) {
  RunEdit run(table, sequence, position);
  if (!run.index) return;
  Piece& piece = run.pieces[*run.index];
  const Piece old = std::exchange(piece, {.bytes = std::move(bytes)});
  Upload upload(table);
  if (piece.bytes.size() > old.bytes.size()) upload.move_to_parts(piece);
  upload.finish();
  run.commit({&old, 1}, upload.commitment());
}

void purge_pieces(const Table& table, const std::string& sequence, LogPosition first) {
  sweep_pieces(table, sequence, first);
  RunEdit run(table, sequence, first);
  if (run.index.value_or(0) == 0) return;
  const auto kept = run.pieces.begin() + static_cast<ptrdiff_t>(*run.index);
  const std::vector<Piece> trimmed(run.pieces.begin(), kept);
  run.pieces.erase(run.pieces.begin(), kept);
  run.commit(trimmed);
}

void purge_replaced(const Table& table) { sweep_pieces(table, kReplaced, kLastSort); }

}  // namespace tilesaw::dynamo
