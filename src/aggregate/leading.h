#pragma once

#include <algorithm>
#include <compare>
#include <string>
#include <vector>

#include "aggregate/operation.h"
#include "aggregate/tile_bytes.h"
#include "value/column.h"

namespace tilesaw {

// An event's place in time. `sequence` is the source's sequence column as an encoded item, or empty.
struct Stamp {
  int64_t time = 0;
  std::string sequence;

  auto operator<=>(const Stamp&) const = default;
};

// For values that are ordered by themselves alone.
struct Unranked {
  auto operator<=>(const Unranked&) const = default;
};

// The `k` entries that come first in `Order`, by rank and then by value: the first and last family, top_k and bottom_k.
// With `Distinct`, each value is kept once, at its best rank.
template <class Rank, class Value, class Order, bool Distinct>
class LeadingTile {
 public:
  struct Entry {
    [[no_unique_address]] Rank rank;
    Value value;

    auto operator<=>(const Entry&) const = default;
  };

  explicit LeadingTile(const Operation& operation) : k_(operation.k) {}

  void clear() { entries_.clear(); }

  // Fastest when entries come best first.
  void add(Entry entry) {
    if (entries_.empty() || !Order()(entry, entries_.back())) return append(std::move(entry));
    // The entry takes the place of the same value at a worse rank, or else of the worst, and then moves up.
    auto place = Distinct ? std::ranges::find(entries_, entry.value, &Entry::value) : entries_.end();
    if (place != entries_.end() && !Order()(entry, *place)) return;
    if (place == entries_.end()) {
      if (entries_.size() < k_) entries_.emplace_back();
      place = entries_.end() - 1;
    }
    for (; place != entries_.begin() && Order()(entry, place[-1]); --place) *place = std::move(place[-1]);
    *place = std::move(entry);
  }

  // Becomes the merge of two other tiles.
  void assign_merged(const LeadingTile& a, const LeadingTile& b) {
    clear();
    auto left = a.entries_.begin();
    auto right = b.entries_.begin();
    while (entries_.size() < k_ && (left != a.entries_.end() || right != b.entries_.end())) {
      const bool from_right = left == a.entries_.end() || (right != b.entries_.end() && Order()(*right, *left));
      append(from_right ? *right++ : *left++);
    }
  }

  void merge(const LeadingTile& other) { assign_merged(LeadingTile(*this), other); }

  void finish(const Operation& operation, ColumnBuilder& out) const {
    if (entries_.empty()) return out.add_null();
    if (operation.function == Function::kFirst || operation.function == Function::kLast)
      return out.add(entries_[0].value);
    const Form form = operation.input.form();
    for (const Entry& entry : entries_) encoding::append_item(out.buffer(), entry.value, form);
    out.end_list();
  }

  void save(TileWriter& out) const {
    out.write_size(entries_.size());
    for (const Entry& entry : entries_) {
      if constexpr (std::is_same_v<Rank, Stamp>) {
        out.write<int64_t>(entry.rank.time);
        out.write_value(entry.rank.sequence);
      }
      out.write_value(entry.value);
    }
  }

  void load(TileReader& in) {
    const size_t size = in.read_size();
    TileReader::require(size <= k_);
    entries_.resize(size);
    for (Entry& entry : entries_) {
      if constexpr (std::is_same_v<Rank, Stamp>) {
        entry.rank = {.time = in.read<int64_t>(), .sequence = in.read_value<std::string>()};
      }
      entry.value = in.read_value<Value>();
    }
    TileReader::require(std::is_sorted(entries_.begin(), entries_.end(), Order()));
  }

 private:
  // For an entry that is no better than any here.
  void append(Entry entry) {
    if (entries_.size() == k_ || (Distinct && std::ranges::contains(entries_, entry.value, &Entry::value))) return;
    entries_.push_back(std::move(entry));
  }

  size_t k_;

  std::vector<Entry> entries_;  // Best first.
};

// Calls `make(std::type_identity<Tile>())` with the LeadingTile for a state. `Rank` stands for time.
template <class Rank, class Value, class Make>
auto with_leading_tile(State state, Make make) {
  using Less = std::less<>;
  using Greater = std::greater<>;
  switch (state) {
    case State::kEarliest:
      return make(std::type_identity<LeadingTile<Rank, Value, Less, false>>());
    case State::kLatest:
      return make(std::type_identity<LeadingTile<Rank, Value, Greater, false>>());
    case State::kEarliestDistinct:
      return make(std::type_identity<LeadingTile<Rank, Value, Less, true>>());
    case State::kLatestDistinct:
      return make(std::type_identity<LeadingTile<Rank, Value, Greater, true>>());
    case State::kGreatest:
      return make(std::type_identity<LeadingTile<Unranked, Value, Greater, false>>());
    default:
      return make(std::type_identity<LeadingTile<Unranked, Value, Less, false>>());
  }
}

}  // namespace tilesaw
