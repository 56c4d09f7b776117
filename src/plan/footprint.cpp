#include "plan/footprint.h"

#include <set>

#include "aggregate/tile.h"

namespace tilesaw {
namespace {

// What a record spends on finding a tile, and a piece of tiles.
constexpr size_t kTileOverhead = 4;
constexpr size_t kPieceOverhead = 16;
constexpr size_t kSampleEvents = 200;

// The size of a tile of ordinary values: amounts up to a few hundred, or text of 16 bytes.
size_t tile_bytes(const Operation& operation) {
  const auto tile = Tile::create(operation);
  for (size_t i = 1; i <= std::max<size_t>(kSampleEvents, operation.k); ++i) {
    const std::string text = fmt::format("{:016}", i);
    const auto whole = static_cast<Word>(i);
    tile->add({.time = whole,
               .word = operation.input.kind == Kind::kFloat ? double_to_word(1.01 * static_cast<double>(i)) : whole,
               .bytes = text});
  }
  TileWriter out;
  tile->save(out);
  return out.finish().size();
}

// An edge can fall on any hop within the horizon.
size_t tile_count(const Window& window, Duration horizon) {
  const Duration reach = std::min(window.length.value_or(0), horizon) + std::min(window.offset, horizon);
  return 1 + reach / window.hop;
}

std::string growth(const Feature& feature) {
  const auto keeps_events = [](const Window& window) {
    return window.kind == WindowKind::kSliding && (window.length || window.offset);
  };
  if (std::ranges::any_of(feature.definition->windows, keeps_events)) return "the events in the window";
  if (feature.operation.bucketed) return "the number of buckets";
  if (feature.operation.lists == Lists::kElementwise) return "the length of the lists";
  return feature.operation.has_bounded_state() ? "" : "the number of distinct values";
}

}  // namespace

std::vector<Footprint> footprints(const View& view, std::span<const size_t> features) {
  using Tiles = std::pair<decltype(view.features[0].state()), std::vector<Window>>;
  std::map<Tiles, size_t> owners;
  std::map<StateKey, size_t> sizes;
  std::set<Window> tracks;
  std::vector<Footprint> result;
  for (const size_t index : features) {
    const Feature& feature = view.features[index];
    const auto& windows = feature.definition->windows;
    Footprint& footprint = result.emplace_back(Footprint{.grows_with = growth(feature)});
    if (!footprint.grows_with.empty()) continue;
    if (const auto [owner, is_new] = owners.try_emplace({feature.state(), windows}, index); !is_new) {
      footprint.shares_with = owner->second;
      continue;
    }
    size_t& size = sizes[feature.operation.state_key()];
    if (size == 0) size = tile_bytes(feature.operation);
    for (const Window& window : windows) {
      // A batch-only view keeps the current result and the next.
      const size_t tiles =
          view.definition.is_batch_only() ? 2 : tile_count(window, view.source.definition.online.horizon);
      footprint.bytes += tiles * (size + kTileOverhead + (tracks.insert(window).second ? kPieceOverhead : 0));
    }
  }
  return result;
}

}  // namespace tilesaw
