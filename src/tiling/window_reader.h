#pragma once

#include <functional>

#include "tiling/key_head.h"

namespace tilesaw {

struct WindowTrace;

struct FeatureValues {
  // Adds more rows of the same features.
  void append(FeatureValues more);

  std::vector<Column> columns;
  // The column and row of each sum that does not fit, and is null.
  std::vector<std::pair<size_t, Row>> overflows;
};

// Finishes some of a view's features from keys' tiles. Thread-safe.
class WindowReader {
 public:
  // A compacted record may have been laid out for other definitions. This says where it has a window of a feature.
  using Locate = std::function<Layout::Place(size_t feature, size_t window)>;

  WindowReader(const Layout& layout, std::span<const size_t> features, const Locate& compacted);

  // Each has an item for every row. A record may be empty and a head null, and `heads` may be empty.
  FeatureValues read(std::span<const Bytes> records, std::span<const KeyHead* const> heads,
                     std::span<const Instant> edges) const;
  // The first edge after this one at which something enters or leaves one of a key's windows.
  Instant next_change(Bytes record, const KeyHead* head, Instant edge) const;
  // What `read` merges for each window of a feature, which is given by its position among this reader's.
  std::vector<WindowTrace> trace(size_t feature, Bytes record, const KeyHead* head, Instant edge) const;

 private:
  struct ReadTrack {
    Bounds bounds;
    size_t compacted;
    size_t settled;
    std::vector<size_t> compacted_columns;  // The first few that are read.
  };
  struct ReadFeature {
    size_t windows;
    bool is_series;
    Form form;  // Of one window's result.
  };
  class Block;

  FeatureValues assemble(std::span<ColumnBuilder> builders, std::vector<std::pair<size_t, Row>> overflows) const;

  std::vector<ReadTrack> tracks_;
  std::vector<std::pair<const Lane*, Lane::Reading>> lanes_;
  std::vector<ReadFeature> features_;
  std::vector<size_t> feature_of_builder_;
};

}  // namespace tilesaw
