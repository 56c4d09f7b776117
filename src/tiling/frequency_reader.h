#pragma once

#include <boost/container/flat_map.hpp>

#include "aggregate/frequencies.h"
#include "tiling/lane.h"

namespace tilesaw {

// An accumulator that is only for reading unique_count and histogram. Stored tiles are sorted, so it merges them as
// runs, and leaves their text where it is. `Value` is Word or Bytes.
template <class Value>
class FrequencyReader : private FrequencyTile<Value, boost::container::flat_map<Value, int64_t>> {
  using Counts = boost::container::flat_map<Value, int64_t>;
  using Tile = FrequencyTile<Value, Counts>;
  using Run = Counts::sequence_type;
  using Tile::counts_;

 public:
  explicit FrequencyReader(const Lane::Definition& lane) : Tile(*lane.operation), slot_(lane.value.value()) {}

  void clear() {
    counts_.clear();
    strays_.clear();
  }
  void add(EventRows events) {
    for (const TimedRow& event : events.index) {
      const EventRow row = events.row(event);
      if (!row.has(slot_)) continue;
      if constexpr (std::is_same_v<Value, Word>) {
        strays_.emplace_back(row.word(slot_), 1);
      } else {
        strays_.emplace_back(row.bytes(slot_), 1);
      }
    }
  }
  void add(Bytes tile) {
    TileReader in(tile);
    if (counts_.empty()) return Tile::load(in);
    counts_.swap(spare_);
    counts_.clear();
    Tile::load(in);
    if (counts_.size() < spare_.size()) counts_.swap(spare_);
    add_run(spare_.sequence());
  }
  void add(const FrequencyReader& other) {
    add_run(other.counts_.sequence());
    strays_.insert(strays_.end(), other.strays_.begin(), other.strays_.end());
  }

  void finish(const Operation& operation, ColumnBuilder& out) {
    std::ranges::sort(strays_);
    if (!strays_.empty()) merge_run(strays_);
    strays_.clear();
    Tile::finish(operation, out);
  }

 private:
  // A merge walks through all the counts, so short runs wait for one together.
  void add_run(const Run& run) {
    constexpr size_t kStepsPerSort = 8;
    if (run.size() * kStepsPerSort > counts_.size()) return merge_run(run);
    strays_.insert(strays_.end(), run.begin(), run.end());
  }

  // The run ascends, and may repeat values.
  void merge_run(const Run& run) {
    Run own = counts_.extract_sequence();
    merged_.clear();
    auto next = own.begin();
    for (const auto& entry : run) {
      while (next != own.end() && next->first <= entry.first) merged_.push_back(*next++);
      !merged_.empty() && merged_.back().first == entry.first ? add_count(merged_.back().second, entry.second)
                                                              : merged_.push_back(entry);
    }
    merged_.insert(merged_.end(), next, own.end());
    counts_.adopt_sequence(boost::container::ordered_unique_range, std::exchange(merged_, std::move(own)));
  }

  size_t slot_;
  Run strays_;
  // These only keep their room.
  Counts spare_;
  Run merged_;
};

}  // namespace tilesaw
