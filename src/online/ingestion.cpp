#include "online/ingestion.h"

#include <numeric>
#include <ranges>

#include <absl/strings/ascii.h>
#include <arrow/table.h>

#include "base/names.h"
#include "base/parallel.h"
#include "online/event_check.h"
#include "read/table_reader.h"
#include "text/json_lines.h"

namespace tilesaw {
namespace {

constexpr size_t kBatchRows = size_t{1} << 16;
constexpr size_t kJsonBlockBytes = size_t{1} << 20;
constexpr size_t kMostFieldsNamed = 1000;  // A stream may bring new ones for ever.
constexpr size_t kBatchBytes = size_t{16} << 20;

size_t batch_rows_for(const Dataset& data) {
  return std::clamp<size_t>(kBatchBytes / (1 + data.estimated_bytes() / (1 + data.estimated_rows())), 1, kBatchRows);
}

}  // namespace

Ingested& Ingested::operator+=(const Ingested& other) {
  accepted += other.accepted;
  duplicates += other.duplicates;
  deferred += other.deferred;
  if (ignored_fields.size() < kMostFieldsNamed)
    ignored_fields.insert(other.ignored_fields.begin(), other.ignored_fields.end());
  return *this;
}

void Ingested::count(size_t rows, std::span<const Row> duplicate_rows, std::span<const Instant> times, Instant cutoff) {
  size_t late = std::ranges::count_if(times, [&](Instant time) { return time < cutoff; });
  for (const Row row : duplicate_rows) late -= !times.empty() && times[row] < cutoff;
  accepted += rows - duplicate_rows.size() - late;
  duplicates += duplicate_rows.size();
  deferred += late;
}

void Ingestion::count(size_t source, size_t rows) {
  const std::scoped_lock lock(mutex_);
  offered_[source] += rows;
  if (std::ranges::fold_left(offered_ | std::views::values, size_t{0}, std::plus()) > most_events_)
    throw DataError("there may be up to {} events at once", most_events_);
}

void Ingestion::add_file(size_t source, const Location& location, bool infer_from_all) {
  const Dataset data =
      epoch_->source(source).source().open_events(epoch_->plan().definitions(), location, infer_from_all);
  add_dataset(source, data,
              data.files()[0].location.format() == FileFormat::kJsonLines ? Absent::kNull : Absent::kMistake);
}

void Ingestion::add_table(size_t source, std::shared_ptr<arrow::Table> table, const std::string& name) {
  if (std::cmp_greater(table->num_rows(), kBatchRows)) {
    return add_dataset(source, Dataset(open_table(std::move(table), name)), Absent::kMistake);
  }
  count(source, table->num_rows());
  add(source, GivenRows::of(*table, name), Absent::kMistake, next_position_++);
}

void Ingestion::add_dataset(size_t source, const Dataset& data, Absent absent) {
  std::vector<size_t> columns(data.schema().size());
  std::ranges::iota(columns, 0);
  data.scan(columns, batch_rows_for(data), [&](const Batch& batch, Dataset::Position position) {
    count(source, batch.rows);
    add(source, {.schema = data.schema(), .batch = batch}, absent, position);
  });
}

void Ingestion::add_json(size_t source, std::string_view text, Origin origin) {
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text);
  const bool is_indented_object = start.starts_with("{\n") || start.starts_with("{\r");
  if (start.starts_with('[') || is_indented_object) {
    const JsonDocument document(text);
    const Cells& root = document.root();
    return is_indented_object ? add_objects(source, root, 1, origin)
                              : add_objects(source, root.elements[0], root.list_ends[0], origin);
  }
  origin.counts_lines = true;
  if (text.size() < 2 * kJsonBlockBytes) return add_lines(source, text, origin, next_position_++);
  pipeline([&] -> Task {
    if (text.empty()) return nullptr;
    const size_t end = text.size() < 2 * kJsonBlockBytes ? std::string_view::npos : text.find('\n', kJsonBlockBytes);
    const std::string_view lines = end == std::string_view::npos ? text : text.substr(0, end + 1);
    Task task = [this, source, lines, origin, position = next_position_++] -> OrderedStep {
      add_lines(source, lines, origin, position);
      return nullptr;
    };
    text.remove_prefix(lines.size());
    origin.first += static_cast<int64_t>(count_lines(lines));
    return task;
  });
}

void Ingestion::add_lines(size_t source, std::string_view lines, const Origin& origin, Dataset::Position position) {
  Vector<char> padded(lines.size() + 1 + kTextPadding);
  std::fill_n(std::ranges::copy(lines, padded.data()).out, 1 + kTextPadding, '\n');
  const TextBlock block =
      json_lines_syntax()->split({padded.data(), lines.size() + 1}, origin, [](std::string_view) { return true; });
  add_cells(source, block.columns, block.rows, block.origin, position);
}

void Ingestion::add_objects(size_t source, const Cells& objects, size_t rows, const Origin& origin) {
  for (size_t row = 0; row < rows; ++row) {
    const Cell* const cell = row < objects.cells.size() ? &objects.cells[row] : nullptr;
    if (!cell || cell->slot != row || cell->shape != Cell::Shape::kObject) {
      throw DataError("{}: an event must be a JSON object", origin.locate(row));
    }
  }
  if (objects.too_many_fields) throw DataError("{} has too many fields; send JSON lines", origin.name);
  add_cells(source, objects.fields, rows, origin, next_position_++);
}

void Ingestion::add_cells(size_t source, std::span<const Cells> columns, size_t rows, const Origin& origin,
                          Dataset::Position position) {
  count(source, rows);
  GivenRows given{.batch = {.rows = rows, .origin = origin}};
  for (const Cells& cells : columns) add_event_field(epoch_->source(source), cells.name, cells, given);
  add(source, given, Absent::kNull, position);
}

void Ingestion::add(size_t source, const GivenRows& given, Absent absent, Dataset::Position position) {
  if (given.batch.rows == 0) return;
  const OnlineSource& online = epoch_->source(source);
  CheckedEvents events(online, given, absent == Absent::kNull, !idempotency_key_.empty());
  Vector<char> bytes = encode_entry(online.source(), events.times, events.logged, Route::kPushed).release();
  const size_t size = bytes.size();
  const bool has_late = std::ranges::min(events.times) < online.first_streamed();
  Staged staged{.source = source,
                .position = position,
                .entry = {.source = online.source().definition.name,
                          .bytes = shelf_.put(std::move(bytes)),
                          .size = size,
                          .rows = given.batch.rows,
                          .claims = std::move(events.claims)},
                .origin = given.batch.origin,
                .late_times = has_late ? std::move(events.times) : Vector<Instant>()};
  const std::scoped_lock lock(mutex_);
  staged_.push_back(std::move(staged));
  ignored_fields_[source].insert(events.ignored_fields.begin(), events.ignored_fields.end());
  for (const Word hash : events.contents) digest_ += stable_hash(hash);
}

std::vector<Ingested> Ingestion::commit() {
  const auto& sources = epoch_->plan().definitions().sources;
  std::vector<Ingested> results(sources.size());
  if (staged_.empty()) return results;
  std::ranges::stable_sort(staged_, {}, &Staged::position);
  Write write;
  // Each source has keys of its own.
  if (!idempotency_key_.empty()) write.idempotency_key = staged_[0].entry.source + '\n' + idempotency_key_;
  for (Staged& staged : staged_) write.entries.push_back(std::move(staged.entry));
  write.summarize = [&](std::span<const std::vector<Row>> duplicates) { return summarize(write, duplicates); };

  const Receipt receipt = store_.append(write);
  if (!receipt.conflicts.empty()) {
    const auto [entry, row] = receipt.conflicts[0];
    throw DataError("{}, {}", staged_[entry].origin.locate(row), describe_conflict(sources[staged_[entry].source]));
  }
  TileReader summary(receipt.summary);
  if (summary.read<uint64_t>() != digest_) throw KeyReused("the idempotency key was used before, for other events");
  // A key covers one source, whose place in the definitions may have changed since.
  for (const size_t source : staged_sources()) {
    results[source] = {.accepted = summary.read<uint64_t>(),
                       .duplicates = summary.read<uint64_t>(),
                       .deferred = summary.read<uint64_t>(),
                       .replayed = receipt.is_replay,
                       .ignored_fields = ignored_fields_[source]};
  }
  return results;
}

std::set<size_t> Ingestion::staged_sources() const {
  std::set<size_t> sources;
  for (const Staged& staged : staged_) sources.insert(staged.source);
  return sources;
}

std::string Ingestion::summarize(const Write& write, std::span<const std::vector<Row>> duplicates) const {
  std::map<size_t, Ingested> counts;
  for (size_t entry = 0; entry < staged_.size(); ++entry) {
    const Staged& staged = staged_[entry];
    counts[staged.source].count(write.entries[entry].rows, duplicates[entry], staged.late_times,
                                epoch_->source(staged.source).first_streamed());
  }
  TileWriter summary;
  summary.write<uint64_t>(digest_);
  for (const auto& [source, count] : counts) {
    for (const size_t number : {count.accepted, count.duplicates, count.deferred}) summary.write<uint64_t>(number);
  }
  return summary.finish();
}

}  // namespace tilesaw
