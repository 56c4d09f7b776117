#include "offline/join.h"

#include <numeric>

#include "base/parallel.h"
#include "offline/evaluate.h"
#include "offline/partitioning.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

constexpr size_t kFewestQueriesToSplit = 10'000;

}  // namespace

Join::Join(const JoinDefinition& definition, const ViewHistory& history, const Watermarks* watermarks)
    : definition_(definition), history_(history), watermarks_(watermarks), result_forms_{Form::kWord} {
  const View& view = history.view();
  for (const size_t feature : definition.features) {
    features_.push_back(&view.features[feature]);
    result_forms_.push_back(ValueType::of(features_.back()->type).form());
  }
  queries_.emplace(std::vector{view.key_form(), Form::kWord, Form::kWord}, history.events().destination_count() + 1);
}

void Join::add_rows(Column keys, std::span<const Instant> times, size_t chunk, Dataset::Position position) {
  const LeadingEdge& edge = history_.view().definition.edge;
  const bool follows_events = edge.kind == LeadingEdge::Kind::kLatestEventTime;
  Vector<Instant> edges(times.size());
  std::ranges::transform(times, edges.begin(), [&](Instant time) {
    return edge.at(time, follows_events ? watermarks_->at(time) : std::nullopt);
  });
  Vector<Word> addresses(times.size());
  std::ranges::iota(addresses, static_cast<Word>(chunk << 32));

  const Vector<Row> partitions = partition_keys(keys, history_.events().destination_count());
  keys.valid.clear();
  const std::array<Column, 3> columns = {std::move(keys), Column::of(std::move(edges)),
                                         Column::of(std::move(addresses))};
  queries_->add(position, columns, partitions);
}

void Join::run(size_t chunks, Progress& progress) {
  results_.emplace(result_forms_, chunks);
  std::vector<std::pair<size_t, size_t>> partitions;  // Their rows and numbers.
  size_t total = 0;
  for (size_t partition = 0; partition < history_.events().destination_count(); ++partition) {
    total += partitions.emplace_back(history_.events().rows(partition) + queries_->rows(partition), partition).first;
  }
  progress.begin("computing features", total);
  // The largest go first, so that no thread is left with one at the end.
  std::ranges::sort(partitions, std::greater());
  parallel_for(partitions.size(), [&](size_t i) {
    const auto [rows, partition] = partitions[i];
    sweep_partition(partition, rows > total / thread_count() / 2);
    progress.done += rows;
  });
  answer_null_keys();
  spilled_bytes_ = queries_->spilled_bytes() + results_->spilled_bytes();
  queries_.reset();
}

void Join::sweep_partition(size_t partition, bool use_all_threads) {
  if (queries_->rows(partition) == 0 && !history_.view().source.id) return;
  const Timeline timeline(history_, partition, queries_->open(partition));
  unknown_keys_ += timeline.queries_with_unknown_keys();
  duplicates_ += timeline.duplicates();
  if (timeline.query_count() == 0) return;

  const size_t runs =
      use_all_threads ? std::clamp<size_t>(timeline.query_count() / kFewestQueriesToSplit, 1, thread_count()) : 1;
  for (Evaluated& run : evaluate(timeline, features_, runs, definition_.alias)) {
    deliver(timeline.addresses().subspan(run.first_query, run.query_count), std::move(run.features));
  }
}

void Join::answer_null_keys() {
  constexpr size_t kRowsAtOnce = 1 << 14;
  Shuffle::Delivery queries = queries_->open(queries_->destination_count() - 1);
  null_keys_ = queries.rows();
  queries.next_column();
  queries.next_column();
  const Vector<Word> addresses = queries.next_column().words;
  for (size_t first = 0; first < addresses.size(); first += kRowsAtOnce) {
    const size_t rows = std::min(kRowsAtOnce, addresses.size() - first);
    std::vector<Column> features;
    for (const Form form : std::span(result_forms_).subspan(1)) features.push_back(Column::nulls(form, rows));
    deliver(std::span(addresses).subspan(first, rows), std::move(features));
  }
}

void Join::deliver(std::span<const Word> addresses, std::vector<Column> features) {
  Vector<Row> chunks(addresses.size());
  std::ranges::transform(addresses, chunks.begin(), [](Word address) { return static_cast<Row>(address >> 32); });
  features.insert(features.begin(), Column::of(Vector<Word>(addresses.begin(), addresses.end())));
  results_->add(0, features, chunks);
}

void Join::collect(size_t chunk, std::vector<Array>& columns) const {
  Shuffle::Delivery results = results_->open(chunk);
  const Vector<Word> addresses = results.next_column().words;
  const Vector<Row> places(addresses.begin(), addresses.end());  // Their low halves.
  for (const Feature* feature : features_) columns.push_back(to_arrow(results.next_column(places), feature->type));
}

}  // namespace tilesaw
