#pragma once

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/status.h"
#include "write/writer.h"

namespace tilesaw {

// Keeps the rows in memory.
class TableWriter final : public Writer {
 public:
  explicit TableWriter(const Schema& schema) : schema_(to_arrow(schema)) {}

  OrderedStep encode(const Batch& batch) override {
    return [this, rows = arrow::RecordBatch::Make(schema_, static_cast<int64_t>(batch.rows), batch.columns)] {
      batches_.push_back(rows);
    };
  }
  void finish() override {}

  std::shared_ptr<arrow::Table> table() const { return check(arrow::Table::FromRecordBatches(schema_, batches_)); }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  arrow::RecordBatchVector batches_;
};

}  // namespace tilesaw
