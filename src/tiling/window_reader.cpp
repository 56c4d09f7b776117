#include "tiling/window_reader.h"

#include "tiling/window_trace.h"

namespace tilesaw {
namespace {

// A block's tiles should fit a core's first cache.
constexpr size_t kCoversPerBlock = 128;
constexpr size_t kTrackPrefetch = 192;
constexpr size_t kPiecePrefetch = 1024;
constexpr size_t kMostColumnsPrefetched = 32;
constexpr size_t kEventPrefetch = 512;

}  // namespace

void FeatureValues::append(FeatureValues more) {
  for (const auto& [column, row] : more.overflows) overflows.emplace_back(column, columns[column].size() + row);
  const auto extend = [](auto& values, const auto& others) {
    values.resize(values.size() + others.size());
    std::ranges::copy(others, values.end() - std::ssize(others));
  };
  for (auto next = more.columns.begin(); Column& column : columns) {
    extend(column.words, next->words);
    extend(column.bytes, next->bytes);
    extend(column.valid, next->valid);
    if (next->owner) {
      column.owner = std::make_shared<std::pair<std::shared_ptr<const void>, std::shared_ptr<const void>>>(column.owner,
                                                                                                           next->owner);
    }
    ++next;
  }
}

// Finds the tiles of a few rows. Each step is taken for all of them before the next, so that cache misses overlap.
class WindowReader::Block {
 public:
  explicit Block(std::span<const ReadTrack> tracks) : tracks_(tracks), ranges_(tracks.size()) {}

  std::span<const Recent> recent() const { return recent_; }
  std::span<const Cover> covers() const { return covers_; }

  void locate(std::span<const Bytes> records, std::span<const KeyHead* const> heads, std::span<const Instant> edges) {
    recent_.resize(records.size());
    covers_.resize(records.size() * tracks_.size());
    for (size_t row = 0; row < records.size(); ++row) {
      for (const ReadTrack& track : tracks_) prefetch(track_in(records[row], track.compacted), kTrackPrefetch);
      const EventRows events = (recent_[row] = heads[row] ? heads[row]->recent() : Recent()).events;
      __builtin_prefetch(events.index.data());
      __builtin_prefetch(events.rows);
    }
    for (size_t row = 0; row < records.size(); ++row) {
      set_edge(edges[row]);
      for (size_t track = 0; track < tracks_.size(); ++track) {
        covers_[row * tracks_.size() + track] = cover(track, records[row], heads[row], recent_[row]);
      }
      if (const EventRows events = recent_[row].events; events.size() > 0) {
        prefetch({events.rows, events.index.back().offset + kTrackPrefetch / 3}, kEventPrefetch);
      }
    }
    for (const auto& [tiles, columns] : wide_) {
      for (const size_t column : columns) tiles.prefetch_place(column);
    }
    for (const auto& [tiles, columns] : wide_) {
      for (const size_t column : columns) __builtin_prefetch(tiles.start(column));
    }
    wide_.clear();
  }

 private:
  void set_edge(Instant edge) {
    if (std::exchange(edge_, edge) == edge) return;
    for (size_t track = 0; track < tracks_.size(); ++track) {
      const auto& [start, end] = tracks_[track].bounds;
      ranges_[track] = {start ? start->at(edge) : kDistantPast, end.at(edge)};
    }
  }

  Cover cover(size_t track, Bytes record, const KeyHead* head, const Recent& recent) {
    const auto [from, to] = ranges_[track];
    const auto stretch = [&](Bytes tracks, size_t index, std::span<const size_t> columns) {
      const Stretch found = Track(track_in(tracks, index)).between(from, to);
      if (!found.empty()) {
        const Bytes piece = found.pieces[found.begin];
        // Of a wide piece only a few columns may be wanted.
        piece.size() <= kPiecePrefetch ? prefetch(piece, kPiecePrefetch)
                                       : void(wide_.emplace_back(piece.data(), columns));
      }
      return found;
    };
    Cover cover{.compacted = stretch(record, tracks_[track].compacted, tracks_[track].compacted_columns)};
    if (!head) return cover;
    cover.settled = stretch(head->settled(), tracks_[track].settled, {});
    cover.begin = static_cast<Row>(recent.events.count_before(from));
    cover.end = static_cast<Row>(recent.events.count_before(to));
    const auto subtotals = recent.subtotals;
    const bool takes_all = subtotals.empty() || subtotals.back().end <= cover.end;
    const auto after = takes_all ? subtotals.end() : std::ranges::upper_bound(subtotals, cover.end, {}, &Subtotal::end);
    cover.subtotal = static_cast<Row>(after - subtotals.begin() - 1);
    return cover;
  }

  std::span<const ReadTrack> tracks_;
  std::optional<Instant> edge_;
  std::vector<std::pair<Instant, Instant>> ranges_;  // Of each track, at that edge.
  std::vector<Recent> recent_;
  std::vector<Cover> covers_;
  std::vector<std::pair<Parts, std::span<const size_t>>> wide_;
};

WindowReader::WindowReader(const Layout& layout, std::span<const size_t> features, const Locate& compacted) {
  // Shorter windows first, and lifetimes last.
  const auto rank = [](const Bounds& bounds) { return std::tuple(bounds.end, !bounds.start, bounds.start); };
  std::map<size_t, size_t> cover_of_track;
  std::map<size_t, std::map<decltype(rank(Bounds())), Lane::Window>> windows_of_lane;
  for (const size_t index : features) {
    const Feature& feature = layout.view.features[index];
    const std::vector<Layout::Place>& places = layout.places[index];
    for (size_t window = 0; window < places.size(); ++window) {
      const Layout::Place own = places[window];
      const Layout::Place stored = compacted(index, window);
      const Bounds& bounds = layout.tracks[own.track].bounds;
      const auto [cover, is_new] = cover_of_track.try_emplace(own.track, tracks_.size());
      if (is_new) tracks_.push_back({.bounds = bounds, .compacted = stored.track, .settled = own.track});
      const auto read = windows_of_lane[own.lane].try_emplace(rank(bounds), cover->second, stored.column, own.column);
      std::vector<size_t>& columns = tracks_[cover->second].compacted_columns;
      if (read.second && columns.size() < kMostColumnsPrefetched) columns.push_back(stored.column);
      read.first->second.outputs.push_back({.operation = &feature.operation, .builder = feature_of_builder_.size()});
      feature_of_builder_.push_back(features_.size());
    }
    features_.push_back({places.size(), feature.definition->is_series, feature.operation.result_form()});
  }
  for (auto& [lane, windows] : windows_of_lane) {
    Lane::Reading& reading = lanes_.emplace_back(layout.lanes[lane].get(), Lane::Reading{lane}).second;
    for (auto& [order, window] : windows) reading.windows.push_back(std::move(window));
  }
}

FeatureValues WindowReader::read(std::span<const Bytes> records, std::span<const KeyHead* const> heads,
                                 std::span<const Instant> edges) const {
  const size_t rows = records.size();
  std::vector<ColumnBuilder> builders;
  builders.reserve(feature_of_builder_.size());
  for (const size_t feature : feature_of_builder_) builders.emplace_back(features_[feature].form, rows);
  std::vector<std::pair<size_t, Row>> overflows;

  const Vector<const KeyHead*> no_heads(heads.empty() ? rows : 0, nullptr);
  if (heads.empty()) heads = no_heads;
  Block block(tracks_);
  const size_t block_rows = kCoversPerBlock / (tracks_.size() + 1) + 1;
  for (size_t first = 0; first < rows; first += block_rows) {
    const size_t count = std::min(block_rows, rows - first);
    block.locate(records.subspan(first, count), heads.subspan(first, count), edges.subspan(first, count));
    for (const auto& [lane, reading] : lanes_) {
      lane->read(reading, {block.recent(), block.covers(), builders, overflows});
    }
  }
  return assemble(builders, std::move(overflows));
}

Instant WindowReader::next_change(Bytes record, const KeyHead* head, Instant edge) const {
  const EventRows events = head ? head->recent().events : EventRows();
  Instant change = kDistantFuture;
  for (const ReadTrack& track : tracks_) {
    const std::array stored = {Track(track_in(record, track.compacted)),
                               Track(track_in(head ? head->settled() : Bytes(), track.settled))};
    for (const std::optional<Bound>& bound : {track.bounds.start, std::optional(track.bounds.end)}) {
      if (!bound) continue;
      const Instant from = bound->at(edge);
      if (const size_t next = events.count_before(from); next < events.size()) {
        change = std::min(change, bound->edge_past(events.index[next].time));
      }
      for (const Track& pieces : stored) {
        if (const Row next = pieces.count_before(from); next < pieces.size()) {
          change = std::min(change, bound->edge_past(pieces.start(next)));
        }
      }
    }
  }
  return change;
}

std::vector<WindowTrace> WindowReader::trace(size_t feature, Bytes record, const KeyHead* head, Instant edge) const {
  Block block(tracks_);
  block.locate({&record, 1}, {&head, 1}, {&edge, 1});
  const size_t first_builder = std::ranges::find(feature_of_builder_, feature) - feature_of_builder_.begin();
  std::vector<WindowTrace> traces(features_[feature].windows);
  for (const auto& [lane, reading] : lanes_) {
    for (const Lane::Window& window : reading.windows) {
      for (const Lane::Output& output : window.outputs) {
        if (feature_of_builder_[output.builder] != feature) continue;
        const ReadTrack& track = tracks_[window.cover];
        const Cover& cover = block.covers()[window.cover];
        WindowTrace& trace = traces[output.builder - first_builder];
        trace.compacted =
            trace_stretch(Track(track_in(record, track.compacted)), cover.compacted, window.compacted_column);
        if (!head) continue;
        trace.settled =
            trace_stretch(Track(track_in(head->settled(), track.settled)), cover.settled, window.settled_column);
        trace.add_recent(block.recent()[0], cover, reading.subtotal_column);
      }
    }
  }
  return traces;
}

FeatureValues WindowReader::assemble(std::span<ColumnBuilder> builders,
                                     std::vector<std::pair<size_t, Row>> overflows) const {
  FeatureValues values{.overflows = std::move(overflows)};
  values.columns.reserve(features_.size());
  for (auto builder = builders.begin(); const ReadFeature& feature : features_) {
    std::vector<Column> series;
    for (size_t window = 0; feature.is_series && window < feature.windows; ++window) {
      series.push_back(builder++->finish());
    }
    values.columns.push_back(feature.is_series ? zip_as_lists(series) : builder++->finish());
  }
  for (auto& [column, row] : values.overflows) {
    column = feature_of_builder_[column];
    values.columns[column].set_null(row);
  }
  std::ranges::sort(values.overflows);
  return values;
}

}  // namespace tilesaw
