#include "backfill/feature_columns.h"

namespace tilesaw {

FeatureColumns::FeatureColumns(std::span<const Workload::Output> outputs, std::deque<Join>& joins,
                               const SpineChunks& chunks, const std::optional<Cache>& cache)
    : outputs_(outputs),
      joins_(joins),
      chunks_(chunks),
      first_rows_(chunks.size()),
      cached_(cache ? outputs.size() : 0) {
  for (size_t row = 0; const size_t chunk : chunks.in_order())
    first_rows_[chunk] = std::exchange(row, row + chunks.rows(chunk));
  for (size_t i = 0; i < cached_.size(); ++i) {
    if (!outputs[i].name) continue;
    const Digest& name = outputs[i].name.value();
    if (outputs[i].is_reused) {
      reused_bytes_per_row_ += cached_[i].reader.emplace(cache.value(), name).bytes_per_row();
    } else {
      cached_[i].writer.emplace(cache.value(), name);
    }
  }
}

size_t FeatureColumns::bytes(size_t chunk) const {
  size_t bytes = reused_bytes_per_row_ * chunks_.rows(chunk);
  for (const Join& join : joins_) bytes += join.result_bytes(chunk);
  return bytes;
}

std::vector<Column> FeatureColumns::take(size_t chunk) {
  std::vector<Column> computed;
  for (Join& join : joins_) join.collect(chunk, computed);
  if (cached_.empty()) return computed;
  std::vector<Column> columns;
  for (auto next = computed.begin(); auto& [reader, writer] : cached_) {
    const Form form = outputs_[columns.size()].form;
    columns.push_back(reader ? reader->read(first_rows_[chunk], chunks_.rows(chunk), form) : std::move(*next++));
    if (writer) writer->put(first_rows_[chunk], columns.back());
  }
  return columns;
}

void FeatureColumns::commit() {
  for (Cached& cached : cached_) {
    if (cached.writer) cached.writer->commit();
  }
}

}  // namespace tilesaw
