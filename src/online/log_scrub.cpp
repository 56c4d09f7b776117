#include "online/log_scrub.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "online/entry_parts.h"
#include "value/from_arrow.h"
#include "value/ipc.h"

namespace tilesaw {
namespace {

// Entries are searched by their own columns, which may not be the source's any more.
struct EntryLayout {
  EntryLayout(Bytes encoded, const Definitions& definitions, std::string_view source, const Erasure& erasure)
      : schema(ipc::read_schema(encoded)), erased({&erasure, 1}, definitions, source, after_times(*schema)) {}

  static Schema after_times(const arrow::Schema& schema) {
    Schema fields = from_arrow(schema);
    fields.erase(fields.begin());
    return fields;
  }

  std::shared_ptr<arrow::Schema> schema;
  ErasedRows erased;
};

// Even one that loses no row is written afresh: if it was cut from a longer batch, Arrow has padded it with the bytes
// of the rows that came next.
std::string rewrite(Bytes entry, std::span<const Row> duplicates, const EntryLayout& layout, const Origin& origin,
                    const std::function<void(Erasure::Hash, Instant)>& visit) {
  const size_t rows_start = EntryParts(entry).rows_start;
  const auto rows = ipc::read_rows(layout.schema, std::make_shared<arrow::Buffer>(entry.substr(rows_start)));
  const Vector<Instant> times = from_arrow(rows->column(0)).words;
  const auto found = layout.erased.find(
      {.columns = {rows->columns().begin() + 1, rows->columns().end()}, .rows = times.size(), .origin = origin}, times);
  const auto is_duplicate = [&](Row row) { return std::ranges::binary_search(duplicates, row); };
  for (const auto& [row, key] : found) {
    if (!is_duplicate(row)) visit(key, times[row]);
  }
  Vector<Row> kept = other_rows(found, times.size());
  std::erase_if(kept, is_duplicate);

  ByteBuffer fresh;
  fresh.append(entry.substr(0, rows_start));
  const int64_t count = std::ssize(kept);
  ipc::write_rows(*arrow::RecordBatch::Make(layout.schema, count, take_rows(rows->columns(), std::move(kept))), fresh);
  return std::string(fresh.view());
}

}  // namespace

void scrub_log(ErasableStore& store, const Definitions& definitions, const std::string& source, LogPosition end,
               const Erasure& erasure, const std::function<void(Erasure::Hash, Instant)>& visit) {
  const Origin origin{.name = fmt::format("the log of source {}", source)};
  std::map<std::string, EntryLayout> layouts;
  for (LogPosition next = store.read_log(source, 0, 0).first; next < end;) {
    stop_if_cancelled();
    const LogSlice slice = store.read_log(source, next, end);
    if (slice.entries.empty()) throw StoreError("{} changed meanwhile; try again", origin.name);
    ErasableStore::Replacements replacements;
    for (const auto& [stored, duplicates] : slice.entries) {
      const Bytes entry(stored.data(), stored.size());
      const Bytes schema = EntryParts(entry).schema;
      const EntryLayout& layout =
          layouts.try_emplace(std::string(schema), schema, definitions, source, erasure).first->second;
      const LogPosition position = next++;
      if (layout.erased.columns().empty()) continue;
      std::string fresh = rewrite(entry, duplicates, layout, origin, visit);
      if (fresh != entry) replacements[position] = std::move(fresh);
    }
    if (!replacements.empty()) store.replace_entries(source, replacements);
  }
}

}  // namespace tilesaw
