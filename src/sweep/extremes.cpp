// min and max. A range is the end of one block of events, some whole blocks and the start of another. Counting an event
// twice does no harm, so any run of whole blocks is two overlapping runs whose length is a power of two.

#include <bit>

#include "aggregate/extreme.h"
#include "base/parallel.h"
#include "base/vectorize.h"
#include "sweep/kernels.h"

namespace tilesaw {
namespace {

constexpr size_t kBlock = 16;
constexpr size_t kTreeBlock = 64;

// The extreme of any run of leaves, which only ever get better.
template <class Value, class Order>
class ExtremeTree {
 public:
  ExtremeTree(size_t leaves, Value worst, auto leaf_at) : leaves_(leaves), worst_(worst), nodes_(2 * leaves) {
    for (size_t leaf = 0; leaf < leaves; ++leaf) nodes_[leaves + leaf] = leaf_at(leaf);
    for (size_t node = leaves; node-- > 1;) nodes_[node] = pick(nodes_[2 * node], nodes_[2 * node + 1]);
  }

  void add(size_t leaf, Value value) {
    for (size_t node = leaves_ + leaf; node > 0 && Order()(value, nodes_[node]); node /= 2) nodes_[node] = value;
  }

  // A node that lies within the run does no harm even if its parent is taken too, which saves the branches.
  Value between(size_t begin, size_t end) const {
    Value result = worst_;
    for (begin += leaves_, end += leaves_; begin < end; begin = (begin + 1) / 2, end /= 2) {
      result = pick(result, pick(nodes_[begin], nodes_[end - 1]));
    }
    return result;
  }

 private:
  static Value pick(Value a, Value b) { return ExtremeTile<Value, Order>::pick(a, b); }

  size_t leaves_;
  Value worst_;
  Vector<Value> nodes_;  // The root is 1.
};

template <class Value, class Order>
class ExtremeSweep final : public Sweep {
 public:
  ExtremeSweep(const Events& events, std::span<const Value> values)
      : column_(events.value), values_(values), to_here_(values.size()), from_here_(values.size()) {
    if (events.has_holes && !values.empty()) worst_ = std::ranges::max(values, Order());
    const size_t blocks = (values.size() + kBlock - 1) / kBlock;
    runs_.emplace_back(blocks);
    parallel_blocks(blocks, [&](size_t begin, size_t end) { scan_blocks(begin, end); });
    for (size_t half = 1; 2 * half <= blocks; half *= 2) runs_.push_back(double_runs(runs_.back(), half));
  }

  Column run(const Operation& /*operation*/, Ranges ranges) const override {
    Column column{.form = column_->form, .valid = Vector<Flag>(ranges.size()), .owner = column_->owner};
    Vector<Value>& results = values_of<Value>(column);
    results.resize(ranges.size());
    ranges.holes ? answer_around_holes(ranges, results.data(), column.valid.data())
                 : answer(ranges, results.data(), column.valid.data());
    return column;
  }
  bool slides() const override { return false; }

 private:
  static Value pick(Value a, Value b) { return ExtremeTile<Value, Order>::pick(a, b); }

  void scan_blocks(size_t first_block, size_t end_block) {
    const auto scan = [&](size_t block, size_t size) {
      const size_t first = block * kBlock;
      Value forward = values_[first];
      Value backward = values_[first + size - 1];
      for (size_t i = first, j = first + size - 1; i < first + size; ++i, --j) {
        to_here_[i] = forward = pick(forward, values_[i]);
        from_here_[j] = backward = pick(backward, values_[j]);
      }
      runs_[0][block] = forward;
    };
    const size_t end_whole = std::min(end_block, values_.size() / kBlock);
    for (size_t block = first_block; block < end_whole; ++block) scan(block, kBlock);
    if (end_whole < end_block) scan(end_whole, values_.size() % kBlock);
  }

  TILESAW_VECTORIZED static Vector<Value> double_runs(const Vector<Value>& runs, size_t length) {
    Vector<Value> doubled(runs.size() - length);
    for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = pick(runs[i], runs[i + length]);
    return doubled;
  }

  Value extreme(Row first, Row last) const {
    const size_t left = first / kBlock + 1;
    const size_t right = last / kBlock;
    if (left > right) {
      Value result = values_[last];
      for (Row i = first; i < last; ++i) result = pick(result, values_[i]);
      return result;
    }
    const Value ends = pick(from_here_[first], to_here_[last]);
    if (left == right) return ends;
    const int level = std::bit_width(right - left) - 1;
    return pick(ends, pick(runs_[level][left], runs_[level][right - (size_t{1} << level)]));
  }

  TILESAW_VECTORIZED void answer(Ranges ranges, Value* __restrict results, Flag* __restrict valid) const {
    for (size_t i = 0; i < ranges.size(); ++i) {
      valid[i] = ranges.begin[i] < ranges.end[i];
      results[i] = valid[i] ? extreme(ranges.begin[i], ranges.end[i] - 1) : Value();
    }
  }

  // A tree has the extreme of what has arrived in each block. Most windows need not ask it, as the last one's extreme
  // is still theirs.
  TILESAW_VECTORIZED void answer_around_holes(Ranges ranges, Value* __restrict results, Flag* __restrict valid) const {
    const Grouping& fillings = ranges.holes->fillings();
    const Row* const settled = ranges.holes->settled().data();
    const auto scan = [settled, values = values_.data(), worst = worst_](size_t begin, size_t end, Row window) {
      Value result = worst;
      for (size_t event = begin; event < end; ++event) {
        const Value value = values[event];
        result = pick(result, settled[event] <= window ? value : worst);
      }
      return result;
    };
    const size_t first_block = ranges.begin[0] / kTreeBlock;
    const size_t blocks = ranges.end.back() / kTreeBlock - first_block;
    ExtremeTree<Value, Order> tree(blocks, worst_, [&](size_t block) {
      return scan((first_block + block) * kTreeBlock, (first_block + block + 1) * kTreeBlock, 0);
    });
    const auto arrived = [&](size_t begin, size_t end, Row window) {
      const size_t left = (begin + kTreeBlock - 1) / kTreeBlock;
      const size_t right = end / kTreeBlock;
      if (left >= right) return scan(begin, end, window + 1);
      return pick(pick(scan(begin, left * kTreeBlock, window + 1), scan(right * kTreeBlock, end, window + 1)),
                  tree.between(left - first_block, right - first_block));
    };

    Value best = worst_;
    for (Row i = 0, last_begin = 0, last_end = 0; i < ranges.size(); ++i) {
      const Row begin = ranges.begin[i];
      const Row end = ranges.end[i];
      const bool goes_on = begin < last_end && (begin == last_begin || Order()(best, extreme(last_begin, begin - 1)));
      for (const Row event : fillings.group(i)) {
        if (event < begin) continue;
        if (event / kTreeBlock - first_block < blocks) tree.add(event / kTreeBlock - first_block, values_[event]);
        if (event < end) best = pick(best, values_[event]);
      }
      valid[i] = ranges.sizes[i] > 0;
      if (ranges.sizes[i] == end - begin) {
        best = valid[i] ? extreme(begin, end - 1) : worst_;
      } else {
        best = goes_on ? pick(best, arrived(last_end, end, i)) : arrived(begin, end, i);
      }
      results[i] = valid[i] ? best : Value();
      last_begin = begin;
      last_end = end;
    }
  }

  Events::Shared column_;
  std::span<const Value> values_;
  Value worst_{};                    // If there are holes, it stands for no events.
  Vector<Value> to_here_;            // The extreme from the start of an event's block.
  Vector<Value> from_here_;          // And to its end.
  std::vector<Vector<Value>> runs_;  // runs_[level][b] covers 2^level blocks from b on.
};

}  // namespace

std::unique_ptr<Sweep> sweep_extremes(const Operation& operation, const Events& events) {
  return events.value->visit([&]<class Value>(std::span<const Value> values) -> std::unique_ptr<Sweep> {
    if (operation.function == Function::kMin) {
      return std::make_unique<ExtremeSweep<Value, std::less<>>>(events, values);
    }
    return std::make_unique<ExtremeSweep<Value, std::greater<>>>(events, values);
  });
}

}  // namespace tilesaw
