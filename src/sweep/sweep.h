#pragma once

#include <memory>
#include <span>

#include "aggregate/operation.h"
#include "value/column.h"

namespace tilesaw {

// Events in order. Those of one window are always neighbours, so nothing in this folder knows of keys or times.
struct Events {
  using Shared = std::shared_ptr<const Column>;

  size_t size = 0;
  Shared value;     // None for a count of rows.
  Shared bucket;    // Text, if the operation has buckets.
  Shared moment;    // If the operation is positional: equal for neighbours that tie in time and sequence.
  Shared position;  // Of an element in its list. Set by sweeps for their inner sweeps.

  bool has_holes = false;  // Whether any ranges over them may.

  Events take(std::span<const Row> rows) const;
};

class Holes;

// Window `i` holds the events from `begin[i]` up to `end[i]`, but for its holes. No range splits a moment.
struct Ranges {
  std::span<const Row> begin;
  std::span<const Row> end;
  // If there are holes, `begin` and `end` never decrease, and each window has a size.
  const Holes* holes = nullptr;
  std::span<const Row> sizes;

  size_t size() const { return begin.size(); }
  Row size_of(size_t i) const { return holes ? sizes[i] : end[i] - begin[i]; }
};

// Answers many windows over the same events, with what a tile of each window's events would finish to, at a cost that
// does not grow with the windows' length. Thread-safe.
class Sweep {
 public:
  // The sweep serves every operation with the same state key.
  static std::unique_ptr<Sweep> create(const Operation& operation, const Events& events);

  Sweep() = default;
  virtual ~Sweep() = default;
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;

  // One result for each range.
  virtual Column run(const Operation& operation, Ranges ranges) const = 0;

  // If so, `begin` and `end` must never decrease, and each run first pays for the whole of its first window.
  virtual bool slides() const { return true; }
};

}  // namespace tilesaw
