#pragma once

#include "online/inputs.h"
#include "plan/source.h"
#include "store/store.h"

namespace tilesaw {

// A log's entry is a batch of events before any SQL, with its own schema, so it outlasts changes to the definitions.
ByteBuffer encode_entry(const GivenRows& events);

// Reads a source's log in order, as batches with the source's present columns and types.
class LogCursor {
 public:
  static constexpr LogPosition kEnd = ~LogPosition{0};

  // The store outlives the cursor.
  LogCursor(const Store& store, const SourceDefinition& source, Schema schema, std::vector<size_t> columns);

  struct Run {
    Batch batch;                     // Null for the columns that were not asked for.
    std::vector<size_t> entry_ends;  // The row after each entry.
  };

  // Joins a slice's entries. Throws DataError if a value does not suit its column's type.
  Run decode(LogSlice slice);

  // Calls `consume(run, position of its first entry)` for all the entries from `from` up to `to`.
  void for_each_run(LogPosition from, LogPosition to, const std::function<void(const Run&, LogPosition)>& consume);

 private:
  Array conform(const Array& array, size_t column) const;
  std::shared_ptr<arrow::RecordBatch> decode(LogSlice::Entry entry);

  const Store& store_;
  const SourceDefinition& source_;
  TimeReader time_reader_;
  Schema schema_;
  std::vector<size_t> columns_;
  // Most entries have the schema of the one before.
  std::string entry_schema_bytes_;
  std::shared_ptr<arrow::Schema> entry_schema_;
  std::vector<std::optional<size_t>> entry_columns_;  // For each of `columns_`.
};

// Makes each source without history read what its log holds now. Returns where each source's log ends.
std::vector<LogPosition> use_logs_as_history(Definitions& definitions, const std::shared_ptr<const Store>& store);

}  // namespace tilesaw
