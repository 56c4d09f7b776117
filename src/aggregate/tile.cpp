#include "aggregate/tile.h"

#include <map>

#include "aggregate/count.h"
#include "aggregate/extreme.h"
#include "aggregate/frequent_values.h"
#include "aggregate/groups.h"
#include "aggregate/hyperloglog.h"
#include "aggregate/leading.h"
#include "aggregate/quantiles.h"
#include "aggregate/sums.h"

namespace tilesaw {
namespace {

// The word, or a copy of the bytes.
template <class Value>
Value pick(Word word, Bytes bytes) {
  if constexpr (std::is_same_v<Value, Word>) {
    return word;
  } else {
    return Value(bytes);
  }
}

template <class Concrete, class Value>
class TileOf final : public Tile {
 public:
  explicit TileOf(const Operation& operation) : Tile(operation), tile_(operation) {}

  void add(const Event& event) override {
    auto value = pick<Value>(event.word, event.bytes);
    if constexpr (!requires { typename Concrete::Entry; }) {
      tile_.add(value);
    } else if constexpr (std::is_same_v<decltype(Concrete::Entry::rank), Stamp>) {
      tile_.add({.rank = {.time = event.time, .sequence = std::string(event.sequence)}, .value = std::move(value)});
    } else {
      tile_.add({.value = std::move(value)});
    }
  }
  void finish(const Operation& operation, ColumnBuilder& out) const override { tile_.finish(operation, out); }
  void save(TileWriter& out) const override { tile_.save(out); }
  void load(TileReader& in) override { tile_.load(in); }

 private:
  void merge_alike(const Tile& other) override { tile_.merge(static_cast<const TileOf&>(other).tile_); }

  Concrete tile_;
};

// A tile for each bucket (`Group` is a string) or for each position in the lists (a Word).
template <class Group>
class GroupedTile final : public Tile {
 public:
  explicit GroupedTile(const Operation& operation) : Tile(operation), inner_(operation.inner()) {}

  void add(const Event& event) override { tile_for(pick<Group>(event.position, event.bucket)).add(event); }

  void finish(const Operation& operation, ColumnBuilder& out) const override {
    const Operation inner = operation.inner();
    ColumnBuilder builder(inner.result_form(), tiles_.size());
    for (const auto& [group, tile] : tiles_) tile->finish(inner, builder);
    const Column results = builder.finish();
    GroupedResult grouped(operation, out);
    for (size_t row = 0; const auto& [group, tile] : tiles_) grouped.add(GroupedResult::label(group), results, row++);
    grouped.end_row();
  }

  void save(TileWriter& out) const override {
    out.write_size(tiles_.size());
    for (const auto& [group, tile] : tiles_) {
      out.write_value(group);
      tile->save(out);
    }
  }

  void load(TileReader& in) override {
    for (size_t left = in.read_size(); left > 0; --left) {
      const auto group = in.read_value<Group>();
      TileReader::require(tiles_.empty() || tiles_.rbegin()->first < group);
      tile_for(group).load(in);
    }
  }

 private:
  void merge_alike(const Tile& other) override {
    for (const auto& [group, tile] : static_cast<const GroupedTile&>(other).tiles_) tile_for(group).merge(*tile);
  }

  Tile& tile_for(const Group& group) {
    auto& tile = tiles_[group];
    if (!tile) tile = Tile::create(inner_);
    return *tile;
  }

  Operation inner_;
  std::map<Group, std::unique_ptr<Tile>> tiles_;
};

template <class Value>
std::unique_ptr<Tile> create_plain(const Operation& operation) {
  const auto make = [&]<class Concrete>(std::type_identity<Concrete>) -> std::unique_ptr<Tile> {
    return std::make_unique<TileOf<Concrete, Value>>(operation);
  };
  using std::type_identity;
  switch (const State state = operation.info().state) {
    case State::kCount:
      return std::make_unique<TileOf<CountTile, Word>>(operation);
    case State::kSum:
      return make(type_identity<SumsTile<1>>());
    case State::kSquares:
      return make(type_identity<SumsTile<2>>());
    case State::kFourthPowers:
      return make(type_identity<SumsTile<4>>());
    case State::kMin:
      return make(type_identity<ExtremeTile<Value, std::less<>>>());
    case State::kMax:
      return make(type_identity<ExtremeTile<Value, std::greater<>>>());
    case State::kFrequencies:
      return make(type_identity<FrequencyTile<Value>>());
    case State::kHyperLogLog:
      return make(type_identity<HyperLogLogTile>());
    case State::kQuantileBuckets:
      return make(type_identity<QuantileTile>());
    case State::kFrequentValues:
      return make(type_identity<FrequentValuesTile<Value>>());
    default:
      return with_leading_tile<Stamp, Value>(state, make);
  }
}

void write_header(const StateKey& key, TileWriter& out) {
  out.write<uint8_t>(Tile::kFormatVersion);
  out.write<State>(key.state);
  out.write<Kind>(key.kind);
  out.write<uint8_t>(key.scale);
  out.write<Lists>(key.lists);
  out.write<uint8_t>(key.bucketed);
  out.write<uint32_t>(key.parameter);
}

StateKey read_header(TileReader& in) {
  if (const int version = in.read<uint8_t>(); version != Tile::kFormatVersion) {
    throw DataError("the tile has format version {}, and this release reads version {}", version, Tile::kFormatVersion);
  }
  return {.state = in.read<State>(),
          .kind = in.read<Kind>(),
          .scale = in.read<uint8_t>(),
          .lists = in.read<Lists>(),
          .bucketed = in.read<uint8_t>() != 0,
          .parameter = in.read<uint32_t>()};
}

void require_state(const Operation& operation, const StateKey& found) {
  const StateKey wanted = operation.state_key();
  if (found == wanted) return;
  const bool same_type = found.kind == wanted.kind && found.scale == wanted.scale;
  throw DataError("the tile does not suit this {}: it was made with {}", operation.info().names[0],
                  found.state != wanted.state ? "another operation"
                  : same_type                 ? "other parameters"
                                              : "another type");
}

}  // namespace

std::unique_ptr<Tile> Tile::create(const Operation& operation) {
  if (operation.bucketed) return std::make_unique<GroupedTile<std::string>>(operation);
  if (operation.lists == Lists::kElementwise) return std::make_unique<GroupedTile<Word>>(operation);
  return operation.input.form() == Form::kWord ? create_plain<Word>(operation) : create_plain<std::string>(operation);
}

std::unique_ptr<Tile> Tile::from_bytes(const Operation& operation, Bytes bytes) {
  TileReader in(bytes);
  require_state(operation, read_header(in));
  auto tile = create(operation);
  tile->load(in);
  TileReader::require(in.at_end());
  return tile;
}

void Tile::merge(const Tile& other) {
  require_state(operation_, other.operation_.state_key());
  merge_alike(other);
}

std::string Tile::to_bytes() const {
  TileWriter out;
  write_header(operation_.state_key(), out);
  save(out);
  return out.finish();
}

}  // namespace tilesaw
