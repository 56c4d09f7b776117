#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "online/erasure.h"
#include "plan/source.h"
#include "sql/row_program.h"

namespace tilesaw {

// Whether the view's keys include all of these.
bool is_keyed_by(const ViewDefinition& view, std::span<const std::string> names);

// Finds the rows of a source that belong to erased keys. A key is what the source's views make of its name or, if none
// is keyed by it, the column of that name. Thread-safe.
class ErasedRows {
 public:
  struct Found {
    Row row;
    Erasure::Hash key;
  };

  // The source need not be among the definitions.
  ErasedRows(std::span<const Erasure> erasures, const Definitions& definitions, std::string_view source,
             const Schema& schema);

  // Those that `find` needs. None if the rows cannot have an erased key.
  const std::set<size_t>& columns() const { return columns_; }

  // By row, each once.
  std::vector<Found> find(const Batch& batch, std::span<const Instant> times) const;

 private:
  // The erasures of keys with the same names.
  struct Group {
    absl::flat_hash_map<Erasure::Hash, Instant> before;
    absl::flat_hash_set<Erasure::Hash> later_events;
    std::set<Erasure::Derivation> derivations;
    std::vector<RowProgram> programs;
  };

  void bind(std::span<const std::string> names, const Schema& schema, Group& group);

  std::map<std::vector<std::string>, Group> groups_;
  std::set<size_t> columns_;
};

// Throws DataError naming the row.
Vector<Instant> read_times(const Source& source, const Batch& batch);
// Of `count` rows, those that were not found.
Vector<Row> other_rows(std::span<const ErasedRows::Found> found, size_t count);
// In buffers of their own. A null array stays so.
std::vector<Array> take_rows(std::span<const Array> columns, Vector<Row> rows);

}  // namespace tilesaw
