#pragma once

#include <map>

#include "online/inputs.h"
#include "plan/source.h"
#include "store/store.h"

namespace tilesaw {

enum class Route : uint8_t { kPushed, kStreamed };

// A log's entry is a batch of events before any SQL, with its own schema, so it outlasts changes to the definitions.
// `events` has the source's columns, and then any others that came with them. It records the present as their arrival.
ByteBuffer encode_entry(const Source& source, std::span<const Instant> times, const GivenRows& events, Route route);

// Reads a source's log in order, as batches with the source's present columns and types.
class LogCursor {
 public:
  static constexpr LogPosition kEnd = ~LogPosition{0};

  struct Run {
    Batch batch;  // Null for the columns that were not asked for.
    Vector<Instant> times;
    std::vector<size_t> entry_ends;        // The row after each entry.
    std::vector<Instant> entry_arrivals;   // kDistantPast for one that has none.
    std::map<size_t, std::string> faults;  // The columns that some entry cannot give, and why. There they are null.
  };

  // The store outlives the cursor.
  LogCursor(const Store& store, const SourceDefinition& source, Schema schema, std::vector<size_t> columns);

  // Joins a slice's entries.
  Run decode(LogSlice slice);

  // Calls `consume(run, position of its first entry)` for all the entries from `from` up to `to`.
  void for_each_run(LogPosition from, LogPosition to, const std::function<void(const Run&, LogPosition)>& consume);

 private:
  // Where entries with one schema have what is wanted.
  struct Layout {
    std::string encoded;
    std::shared_ptr<arrow::Schema> schema;
    std::optional<size_t> new_time;              // If the source now takes its times from another column.
    std::vector<std::optional<size_t>> columns;  // For each of `columns_`.
    std::string vanished;                        // A column that the source had then, and has no more.
  };

  void lay_out(Bytes encoded_schema, size_t source_columns);
  std::shared_ptr<arrow::RecordBatch> decode(LogSlice::Entry entry);
  // Null if the entry lacks the column. Throws DataError.
  Array read_column(const arrow::RecordBatch& entry, size_t index) const;

  const Store& store_;
  const SourceDefinition& source_;
  TimeReader time_reader_;
  Schema schema_;
  std::vector<size_t> columns_;
  // Of the entry at hand.
  Route route_ = Route::kPushed;
  Instant arrival_ = kDistantPast;
  Layout layout_;  // Most entries have that of the one before.
};

}  // namespace tilesaw
