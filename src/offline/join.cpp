#include "offline/join.h"

#include <numeric>

#include "base/parallel.h"
#include "offline/evaluate.h"
#include "offline/partitioning.h"
#include "offline/tile_reading.h"

namespace tilesaw {
namespace {

constexpr size_t kFewestQueriesToSplit = 10'000;

}  // namespace

Join::Join(const JoinDefinition& definition, ViewHistory& history, const Watermarks* watermarks)
    : definition_(definition), history_(history), watermarks_(watermarks), result_slots_(1) {
  const View& view = history.view();
  for (const size_t feature : definition.features) {
    features_.push_back(&view.features[feature]);
    result_slots_.push_back({.form = ValueType::of(features_.back()->type).form(), .is_nullable = true});
  }
  std::vector<Shuffle::Slot> slots = {{view.key_form()}, {}, {}};
  if (history.has_arrivals()) slots.emplace_back();
  queries_.emplace(std::move(slots), history.events().destination_count() + 1);
}

void Join::add_rows(Column keys, std::span<const Instant> times, std::span<const Instant> known, size_t chunk,
                    Dataset::Position position) {
  Vector<Word> addresses(times.size());
  std::ranges::iota(addresses, static_cast<Word>(chunk << 32));

  const Vector<uint64_t> hashes = hash_keys(keys);
  history_.want(hashes);
  const Vector<Row> partitions = partition_keys(keys, hashes, history_.events().destination_count());
  const std::array<Column, 4> columns = {std::move(keys), Column::of({times.begin(), times.end()}),
                                         Column::of(std::move(addresses)),
                                         history_.has_arrivals() ? Column::of({known.begin(), known.end()}) : Column()};
  queries_->add(position, std::span(columns).first(3 + history_.has_arrivals()), partitions);
}

void Join::run(size_t chunks, bool is_last_use, Progress& progress) {
  results_.emplace(result_slots_, chunks);
  std::vector<size_t> rows(history_.events().destination_count());
  for (size_t partition = 0; partition < rows.size(); ++partition) {
    rows[partition] = history_.rows(partition) + queries_->rows(partition);
  }
  const size_t total = std::reduce(rows.begin(), rows.end());
  progress.begin("computing features", total);

  const std::vector<size_t> order = large_partitions_first(rows);
  parallel_for(order.size(), [&](size_t i) {
    sweep_partition(order[i], is_last_use, rows[order[i]] > total / thread_count() / 2);
    progress.done += rows[order[i]];
  });
  answer_null_keys();
  spilled_bytes_ = queries_->spilled_bytes() + results_->spilled_bytes();
  queries_.reset();
}

Timeline::Queries Join::take_queries(size_t partition) {
  std::vector<Column> columns = queries_->load(partition);
  queries_->release(partition);
  Timeline::Queries queries{
      .key = std::move(columns[0]), .edges = std::move(columns[1].words), .addresses = std::move(columns[2].words)};
  if (history_.has_arrivals()) queries.known = std::move(columns[3].words);
  const LeadingEdge& edge = view().definition.edge;
  for (size_t row = 0; Instant& time : queries.edges) {
    const Instant known = queries.known.empty() ? time : queries.known[row++];
    time = edge.at(time, watermarks_ ? watermarks_->at(time, known) : std::nullopt);
  }
  return queries;
}

void Join::sweep_partition(size_t partition, bool is_last_use, bool use_all_threads) {
  const bool is_needed = queries_->rows(partition) > 0 || view().source.id;
  ViewHistory::Partition events = is_needed ? history_.load(partition) : ViewHistory::Partition();
  if (is_last_use && !history_.has_arrivals()) history_.release(partition);
  if (!is_needed) return;
  if (history_.has_tiles()) return read_partition(std::move(events), take_queries(partition));
  Timeline timeline(history_, std::move(events), take_queries(partition));
  duplicates_ += timeline.duplicates();
  while (timeline.query_count() > 0) {
    sweep(timeline, use_all_threads);
    Timeline::Queries put_off = timeline.take_put_off();
    if (put_off.addresses.empty()) break;
    timeline = Timeline(history_, history_.load(partition), std::move(put_off));
  }
  if (is_last_use) history_.release(partition);
}

void Join::sweep(const Timeline& timeline, bool use_all_threads) {
  unknown_keys_ += timeline.queries_with_unknown_keys();
  const size_t runs =
      use_all_threads ? std::clamp<size_t>(timeline.query_count() / kFewestQueriesToSplit, 1, thread_count()) : 1;
  for (Evaluated& run : evaluate(timeline, features_, runs, definition_.alias)) {
    deliver(timeline.addresses().subspan(run.first_query, run.query_count), std::move(run.features));
  }
}

void Join::read_partition(ViewHistory::Partition events, Timeline::Queries queries) {
  TileReading reading = read_from_tiles(history_, std::move(events), queries, definition_);
  unknown_keys_ += reading.unknown_keys;
  duplicates_ += reading.duplicates;
  if (!queries.addresses.empty()) deliver(queries.addresses, std::move(reading.features));
}

void Join::answer_null_keys() {
  constexpr size_t kRowsAtOnce = 1 << 14;
  const Vector<Word> addresses = take_queries(queries_->destination_count() - 1).addresses;
  null_keys_ = addresses.size();
  for (size_t first = 0; first < addresses.size(); first += kRowsAtOnce) {
    const size_t rows = std::min(kRowsAtOnce, addresses.size() - first);
    std::vector<Column> features;
    for (const Shuffle::Slot& slot : std::span(result_slots_).subspan(1)) {
      features.push_back(Column::nulls(slot.form, rows));
    }
    deliver(std::span(addresses).subspan(first, rows), std::move(features));
  }
}

void Join::deliver(std::span<const Word> addresses, std::vector<Column> features) {
  Vector<Row> chunks(addresses.size());
  std::ranges::transform(addresses, chunks.begin(), [](Word address) { return static_cast<Row>(address >> 32); });
  features.insert(features.begin(), Column::of(Vector<Word>(addresses.begin(), addresses.end())));
  results_->add(0, features, chunks);
}

void Join::collect(size_t chunk, std::vector<Column>& columns) {
  std::ranges::move(results_->load_placed(chunk), std::back_inserter(columns));
  results_->release(chunk);
}

}  // namespace tilesaw
