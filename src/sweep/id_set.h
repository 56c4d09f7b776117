#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <memory>

#include "base/memory.h"

namespace tilesaw {

// An ordered set of small numbers: a bit for each, under a summary set of the words that are not empty.
class IdSet {
 public:
  static constexpr Row kNone = std::numeric_limits<Row>::max();

  // For numbers up to and including `greatest`.
  explicit IdSet(size_t greatest)
      : words_(greatest / 64 + 1, 0), summary_(words_.size() > 1 ? std::make_unique<IdSet>(words_.size()) : nullptr) {}

  void insert(Row id) {
    uint64_t& word = words_[id / 64];
    if (word == 0 && summary_) summary_->insert(id / 64);
    word |= bit(id);
  }

  // Erases the number if `condition` holds, without a branch on that.
  void erase_if(Row id, bool condition) {
    uint64_t& word = words_[id / 64];
    word &= ~(uint64_t{condition} << (id % 64));
    if (word == 0 && summary_) summary_->erase_if(id / 64, true);
  }

  // The least member that is at least `id`, or kNone.
  Row from(Row id) const {
    if (const uint64_t rest = words_[id / 64] >> (id % 64)) return id + std::countr_zero(rest);
    const Row word = summary_ ? summary_->from(id / 64 + 1) : kNone;
    return word == kNone ? kNone : word * 64 + std::countr_zero(words_[word]);
  }

  // The greatest member below `id`. There is one.
  Row before(Row id) const {
    if (const uint64_t rest = words_[id / 64] & (bit(id) - 1)) return id / 64 * 64 + std::bit_width(rest) - 1;
    const Row word = summary_->before(id / 64);
    return word * 64 + std::bit_width(words_[word]) - 1;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (Row word = 0; word != kNone; word = summary_ ? summary_->from(word + 1) : kNone) {
      for (uint64_t rest = words_[word]; rest; rest &= rest - 1) visit(word * 64 + std::countr_zero(rest));
    }
  }

 private:
  static uint64_t bit(Row id) { return uint64_t{1} << (id % 64); }

  Vector<uint64_t> words_;
  std::unique_ptr<IdSet> summary_;
};

// How often each of a range of small numbers is in a window.
class IdCounts {
 public:
  explicit IdCounts(size_t ids) : counts_(ids, 0), present_(ids) {}

  void add(Row id) {
    ++counts_[id];
    present_.insert(id);
  }
  void remove(Row id) { present_.erase_if(id, --counts_[id] == 0); }

  Row operator[](Row id) const { return counts_[id]; }
  const IdSet& present() const { return present_; }

 private:
  Vector<Row> counts_;
  IdSet present_;
};

}  // namespace tilesaw
