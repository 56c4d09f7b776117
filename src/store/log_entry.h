#pragma once

#include "aggregate/tile_bytes.h"
#include "store/store.h"

namespace tilesaw {

// Which of a write's rows repeat or contradict earlier ones.
struct Verdict {
  // `stake(entry, claim)` records a claim, or gives the contents of the one that holds its identity.
  Verdict(const Write& write, auto stake) : duplicates(write.entries.size()) {
    for (size_t index = 0; const Write::Entry& entry : write.entries) {
      std::optional<Row> judged;
      for (const Write::Claim& claim : entry.claims) {
        const std::optional<uint64_t> earlier = judged == claim.row ? std::nullopt : stake(entry, claim);
        if (!earlier) continue;
        judged = claim.row;
        earlier == claim.contents ? duplicates[index].push_back(claim.row) : conflicts.push_back({index, claim.row});
      }
      std::ranges::sort(duplicates[index++]);
    }
  }

  std::vector<std::vector<Row>> duplicates;  // For each entry.
  std::vector<Receipt::Place> conflicts;
};

// An entry is stored after the list of its duplicates. `make_room(size)` says where.
inline void write_stored_entry(const Write::Entry& entry, std::span<const Row> duplicates, auto make_room) {
  TileWriter list;
  list.write_size(duplicates.size());
  for (const Row row : duplicates) list.write<Row>(row);
  entry.bytes.read(0, entry.size, copy_bytes(list.buffer().view(), make_room(list.buffer().size() + entry.size)));
}

inline std::string stored_without_duplicates(Bytes entry) {
  TileWriter list;
  list.write_size(0);
  return list.finish().append(entry);
}

inline LogSlice::Entry read_stored_entry(Bytes stored) {
  TileReader in(stored);
  LogSlice::Entry entry;
  for (size_t left = in.read_size(); left > 0; --left) entry.duplicates.push_back(in.read<Row>());
  entry.bytes.resize(in.bytes_left());
  std::ranges::copy(stored.substr(stored.size() - in.bytes_left()), entry.bytes.data());
  return entry;
}

}  // namespace tilesaw
