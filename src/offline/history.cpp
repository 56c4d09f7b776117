#include "offline/history.h"

#include <numeric>

#include "base/names.h"
#include "offline/partitioning.h"
#include "text/convert.h"
#include "tiling/parts.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

std::vector<Shuffle::Slot> event_slots(const View& view, size_t extra_words, bool has_arrivals) {
  const Source& source = view.source;
  const auto slot_for = [](const Field& field) { return Shuffle::Slot{ValueType::of(field.type).form(), true}; };
  std::vector<Shuffle::Slot> slots = {{view.key_form()}, {}};
  if (source.sequence) slots.push_back(slot_for(source.data.schema()[*source.sequence]));
  if (has_arrivals) slots.emplace_back();
  if (source.id) slots.insert(slots.end(), {slot_for(source.data.schema()[*source.id]), {}, {}, {}});
  for (const View::Input& input : view.inputs) {
    slots.push_back(input.is_bucket ? Shuffle::Slot{Form::kText, true}
                                    : slot_for(view.program.outputs()[input.output]));
  }
  slots.resize(slots.size() + extra_words);
  return slots;
}

std::vector<Column> to_columns(ViewEvents events, Column addresses) {
  std::vector<Column> columns;
  const auto append = [&](auto&&... more) { (columns.push_back(std::move(more)), ...); };
  append(events.key, events.time);
  if (events.sequence) append(*events.sequence);
  if (events.arrival) append(*events.arrival);
  if (auto& identity = events.identity) append(identity->id, identity->contents, identity->passed, addresses);
  std::ranges::move(events.inputs, std::back_inserter(columns));
  return columns;
}

}  // namespace

ViewHistory::ViewHistory(const View& view, size_t partitions, size_t wanted_keys, size_t extra_words, Arrivals arrivals)
    : view_(view),
      has_arrivals_(arrivals == Arrivals::kReplayed),
      events_(event_slots(view, extra_words, has_arrivals_), partitions),
      tiles_({{view.key_form()}, {}, {Form::kText}}, partitions),
      wanted_(wanted_keys) {}

void ViewHistory::add(ViewEvents events, const Origin& origin, Dataset::Position position,
                      std::span<const Flag> flags) {
  Column places = addresses(events, origin);
  add(std::move(events), std::move(places), position, flags);
}

void ViewHistory::add(ViewEvents events, Column addresses, Dataset::Position position, std::span<const Flag> flags) {
  filtered_ += events.filtered;
  for (size_t row = 0; row < events.key.valid.size(); ++row) {
    if (!events.key.valid[row] && (!events.identity || events.identity->passed.words[row])) ++null_keys_;
  }
  const Vector<uint64_t> hashes = hash_keys(events.key);
  Vector<Row> partitions = partition_keys(events.key, hashes, events_.destination_count());
  for (size_t row = 0; row < flags.size(); ++row) {
    partitions[row] = flags[row] ? partitions[row] : static_cast<Row>(events_.destination_count());
  }
  // Conflicting duplicates are an error whichever keys are wanted.
  const auto kept = events.identity ? std::nullopt : wanted_.sift(hashes);
  std::vector<Column> columns = to_columns(std::move(events), std::move(addresses));
  if (kept) {
    for (Column& column : columns) column = take(column, *kept);
    partitions = take(partitions, *kept);
  }
  events_.add(position, columns, partitions);
}

void ViewHistory::add_to(std::span<const Row> partitions, ViewEvents events, const Origin& origin,
                         Dataset::Position position) {
  Column places = addresses(events, origin);
  events_.add(position, to_columns(std::move(events), std::move(places)), partitions);
}

void ViewHistory::add_tiles(const Column& keys, const Column& starts, std::span<const Column> lanes) {
  has_tiles_ = true;
  const Vector<uint64_t> hashes = hash_keys(keys);
  Vector<Row> rows(keys.size());
  std::ranges::iota(rows, 0);
  rows = wanted_.sift(hashes).value_or(std::move(rows));
  ColumnBuilder packed(Form::kText, rows.size());
  for (const Row row : rows) {
    PartsWriter parts(packed.buffer(), lanes.size());
    for (const Column& lane : lanes) {
      packed.buffer().append(lane.bytes[row]);
      parts.end_part();
    }
    packed.end_value();
  }
  const std::array<Column, 3> columns = {take(keys, rows), take(starts, rows), packed.finish()};
  tiles_.add(0, columns, take(partition_keys(keys, hashes, tiles_.destination_count()), rows));
}

void ViewHistory::release(size_t partition) {
  events_.release(partition);
  tiles_.release(partition);
}

ViewHistory::Partition ViewHistory::load(size_t partition) const {
  std::vector<Column> columns = events_.load(partition);
  auto next = std::make_move_iterator(columns.begin());
  Partition loaded{.key = *next++, .times = (*next++).words};
  if (view_.source.sequence) loaded.sequence = *next++;
  if (has_arrivals_) loaded.arrival = *next++;
  if (view_.source.id) {
    loaded.identity = {
        .id = *next++, .contents = (*next++).words, .passed = (*next++).words, .addresses = (*next++).words};
  }
  loaded.inputs.assign(next, std::make_move_iterator(columns.end()));
  if (has_tiles_) {
    columns = tiles_.load(partition);
    loaded.tiles = {
        .key = std::move(columns[0]), .starts = std::move(columns[1].words), .lanes = std::move(columns[2])};
  }
  return loaded;
}

Column ViewHistory::addresses(const ViewEvents& events, const Origin& origin) {
  if (!events.identity) return {};
  Vector<Word> addresses(events.time.size());
  std::ranges::iota(addresses, first_address(origin));
  return Column::of(std::move(addresses));
}

Word ViewHistory::first_address(const Origin& origin) {
  const std::scoped_lock lock(mutex_);
  origins_.push_back(origin);
  return (std::ssize(origins_) - 1) << 32;
}

void ViewHistory::refuse_conflict(Column id, Word first_address, Word second_address) const {
  const auto locate = [&](Word address) { return origins_[address >> 32].locate(static_cast<Row>(address)); };
  const Field& field = view_.source.data.schema()[view_.source.id.value()];
  throw DataError("{}, column {}: the id {} is also at {} with the same key and time, but the rows differ",
                  locate(second_address), quote(field.name),
                  quote_value(to_arrow(std::move(id), plain_type(field.type)), 0), locate(first_address));
}

size_t read_history(const Source& source, std::span<ViewHistory* const> views, Watermarks* watermarks,
                    size_t batch_rows, Progress& progress) {
  std::vector<const View*> plans;
  for (const ViewHistory* history : views) plans.push_back(&history->view());
  progress.begin("reading events", source.data.estimated_rows());
  scan_source(
      source, plans, batch_rows,
      [&](const SourceRows& rows, Dataset::Position position) {
        for (ViewHistory* history : views) history->add(rows, position);
        if (watermarks) watermarks->add(rows.times, rows.arrivals);
        progress.done += rows.times.size();
      },
      Arrivals::kReplayed);
  if (watermarks) watermarks->seal();
  return progress.done;
}

}  // namespace tilesaw
