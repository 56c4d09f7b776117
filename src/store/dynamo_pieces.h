#pragma once

#include "store/dynamo_table.h"

// A sequence, such as a log, is a partition of the ledger. Each item lists a run of its pieces, and is sorted by the
// position after the last. A small piece is in that list, and a larger one in parts that were uploaded before.
namespace tilesaw::dynamo {

struct Piece {
  // Of the claims in it, if any.
  Instant earliest = 0;
  Instant latest = 0;

  uint64_t upload = 0;  // Zero if the bytes are here.
  size_t first_part = 0;
  size_t parts = 0;
  std::string bytes;
};

// Pieces that one transaction can add to a sequence, as one item.
struct Run {
  static constexpr size_t kMostBytes = size_t{16} << 10;

  std::string sequence;
  size_t pieces = 0;
  std::string value;
};

// Makes runs. The parts are spread over the table, and are on record as loose until the runs are committed.
class Upload {
 public:
  explicit Upload(const Table& table) : table_(table) {}

  void add(const std::string& sequence, Piece piece);
  // For a piece that the caller lists itself.
  void move_to_parts(Piece& piece);
  void finish();

  const std::vector<Run>& runs() const { return runs_; }
  // To go with the runs. It fails if the parts have been swept away.
  std::optional<Change> commitment() const;
  // Does nothing if they were committed after all.
  void discard() const;

 private:
  void flush();

  const Table& table_;
  uint64_t number_ = 0;
  std::string record_;
  size_t parts_ = 0;
  size_t bytes_in_runs_ = 0;
  std::vector<Item> unsent_;
  std::vector<Run> runs_;
};

// Removes the parts that writers which died long ago have left loose.
void sweep_uploads(const Table& table);

// Those from `from` up to `to`, for as long as `visit` returns true. It stops early at one that is missing.
void for_each_piece(const Table& table, const std::string& sequence, LogPosition from, LogPosition to,
                    const std::function<bool(LogPosition, Piece)>& visit);
// Gives each its bytes. False if parts are missing.
bool fetch_pieces(const Table& table, std::span<Piece> pieces);
// Removes the runs that end by `first`.
void sweep_pieces(const Table& table, const std::string& sequence, LogPosition first);

// Gives a piece other bytes, if it is there. Its old parts stay until `purge_replaced`.
void replace_piece(const Table& table, const std::string& sequence, LogPosition position, std::string bytes);
// Removes all pieces before `first`, also from a run that goes on past it. Their parts too stay until then.
void purge_pieces(const Table& table, const std::string& sequence, LogPosition first);
void purge_replaced(const Table& table);

}  // namespace tilesaw::dynamo
