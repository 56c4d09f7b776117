#include "online/log_history.h"

#include <arrow/array/array_base.h>
#include <arrow/compute/api_vector.h>
#include <arrow/type.h>

#include "base/names.h"
#include "base/status.h"
#include "online/event_log.h"
#include "plan/arrival.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

// Has the declared columns, the events' exact times and then, if the source has a column for them, their arrivals.
class LogReader final : public Reader {
 public:
  LogReader(std::shared_ptr<const Store> store, SourceDefinition source, const Schema& declared, LogPosition first,
            LogPosition end)
      : store_(std::move(store)), source_(std::move(source)), declared_(declared), first_(first), end_(end) {
    schema_ = declared;
    schema_.push_back({.name = Source::kExactTime, .type = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")});
    if (has_arrivals()) schema_.push_back({.name = kLoggedArrival, .type = schema_.back().type});
    for (LogPosition next = first; next < end;) {
      const LogSlice slice = store_->read_log(source_.name, next, end);
      for (const LogSlice::Entry& entry : slice.entries) bytes_ += entry.bytes.size();
      next = slice.entries.empty() ? end : next + slice.entries.size();
    }
    rows_ = bytes_ / (sizeof(Word) * schema_.size());
  }

  Pieces read(std::vector<size_t> columns, size_t /*batch_rows*/, const FileFilter& /*files*/) const override {
    return [this, columns, next = first_] mutable -> Piece {
      if (next == end_) return nullptr;
      auto slice = std::make_shared<LogSlice>(store_->read_log(source_.name, next, end_));
      if (slice->entries.empty()) throw StoreError("the log of source {} was trimmed meanwhile", quote(source_.name));
      next += slice->entries.size();
      return [this, columns, slice](const Emit& emit) { emit(decode(std::move(*slice), columns)); };
    };
  }

 private:
  bool has_arrivals() const { return source_.arrival && source_.arrival->column; }

  // An event arrived when it was logged, unless it says otherwise.
  Vector<Instant> arrivals_of(const LogCursor::Run& run, const Array& given) const {
    Vector<Instant> arrivals = run.times;
    for (size_t entry = 0, row = 0; entry < run.entry_ends.size(); ++entry) {
      for (; row < run.entry_ends[entry]; ++row) arrivals[row] = std::max(arrivals[row], run.entry_arrivals[entry]);
    }
    if (!given || given->null_count() == given->length()) return arrivals;
    const Vector<Instant> told = run.batch.origin.blame(source_.arrival.value().column.text, [&] {
      return TimeReader(source_.time, TimeReader::Role::kEvents).read(check(arrow::compute::DropNull(*given)));
    });
    for (int64_t row = 0, next = 0; row < given->length(); ++row) {
      if (given->IsValid(row)) arrivals[row] = told[next++];
    }
    return arrivals;
  }

  Batch decode(LogSlice slice, const std::vector<size_t>& columns) const {
    std::vector<size_t> logged = columns;
    std::erase_if(logged, [&](size_t column) { return column >= declared_.size(); });
    const auto given = has_arrivals() ? find_field(declared_, source_.arrival.value().column.text) : std::nullopt;
    if (given && !std::ranges::contains(logged, *given)) logged.push_back(*given);
    LogCursor::Run run = LogCursor(*store_, source_, declared_, logged).decode(std::move(slice));
    if (!run.faults.empty()) throw DataError("{}", run.faults.begin()->second);
    std::vector<Array> all = std::exchange(run.batch.columns, {});
    all.push_back(to_arrow(Column::of(run.times), schema_.back().type));
    if (has_arrivals())
      all.push_back(to_arrow(Column::of(arrivals_of(run, given ? all[*given] : nullptr)), schema_.back().type));
    for (const size_t column : columns) run.batch.columns.push_back(all[column]);
    return std::move(run.batch);
  }

  std::shared_ptr<const Store> store_;
  SourceDefinition source_;
  Schema declared_;
  LogPosition first_;
  LogPosition end_;
};

}  // namespace

std::vector<LogPosition> use_logs_as_history(Definitions& definitions, const std::shared_ptr<const Store>& store) {
  std::vector<LogPosition> ends;
  for (SourceDefinition& source : definitions.sources) {
    const LogSlice log = store->read_log(source.name, 0, 0);
    ends.push_back(log.end);
    if (source.has_history() || source.columns.empty()) continue;
    source.stand_in = [store, source, first = log.first, end = log.end](const Schema& declared) {
      return std::make_unique<LogReader>(store, source, declared, first, end);
    };
  }
  return ends;
}

}  // namespace tilesaw
