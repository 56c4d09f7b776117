#include "online/remaining_history.h"

#include <future>

#include <absl/cleanup/cleanup.h>
#include <tbb/concurrent_queue.h>

#include "base/parallel.h"
#include "online/erased_rows.h"
#include "online/manifest.h"
#include "value/ipc.h"

namespace tilesaw {
namespace {

// Runs a scan, which gives batches as it pleases, for a reader, which is asked for them.
class Relay {
 public:
  explicit Relay(std::function<void(const Reader::Emit&)> scan) {
    batches_.set_capacity(static_cast<ptrdiff_t>(thread_count()));
    scanned_ = std::async(std::launch::async, [this, scan = std::move(scan), threads = thread_count()] {
      const absl::Cleanup end = [this] { batches_.push(std::nullopt); };
      run_job(
          threads, [&] { scan([this](Batch batch) { batches_.push(std::move(batch)); }); },
          [this] { return !is_closing_; });
    });
  }

  ~Relay() {
    is_closing_ = true;
    for (std::optional<Batch> batch; !has_ended_; has_ended_ = !batch) batches_.pop(batch);
  }

  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  // At the end, throws what the scan did or gives nothing.
  std::optional<Batch> next() {
    std::optional<Batch> batch;
    if (has_ended_) return batch;
    batches_.pop(batch);
    has_ended_ = !batch;
    if (has_ended_) scanned_.get();
    return batch;
  }

 private:
  tbb::concurrent_bounded_queue<std::optional<Batch>> batches_;
  std::atomic<bool> is_closing_ = false;
  bool has_ended_ = false;
  std::future<void> scanned_;
};

// Its batches come in no order.
class RemainingReader final : public Reader {
 public:
  // A stand-in is not told whether a sample has misled, so it infers its types from all rows.
  RemainingReader(std::shared_ptr<const Definitions> definitions, size_t source, std::span<const Erasure> erasures)
      : definitions_(std::move(definitions)),
        whole_(Source::open(*definitions_, source, true)),
        erased_(erasures, *definitions_, whole_.definition.name, whole_.data.schema()) {
    schema_ = whole_.data.schema();
    rows_ = whole_.data.estimated_rows();
    bytes_ = whole_.data.estimated_bytes();
  }

  Pieces read(std::vector<size_t> columns, size_t batch_rows, const FileFilter& /*files*/) const override {
    std::set<size_t> needed = erased_.columns();
    needed.insert(columns.begin(), columns.end());
    needed.insert(whole_.time);
    const auto relay = std::make_shared<Relay>([=, this](const Emit& emit) {
      whole_.data.scan({needed.begin(), needed.end()}, batch_rows,
                       [&](const Batch& batch, Dataset::Position) { emit(remainder(batch, columns)); });
    });
    return [relay] -> Piece {
      std::optional<Batch> batch = relay->next();
      if (!batch) return nullptr;
      return [batch = std::move(*batch)](const Emit& emit) { emit(batch); };
    };
  }

  std::string reading(size_t column) const override { return whole_.data.reading(column); }

 private:
  Batch remainder(const Batch& batch, std::span<const size_t> columns) const {
    Batch rest{.rows = batch.rows, .origin = batch.origin};
    for (const size_t column : columns) rest.columns.push_back(batch.columns[column]);
    const Origin& origin = batch.origin;
    const auto found = erased_.find(batch, read_times(whole_, batch));
    if (found.empty()) return rest;
    Vector<Row> rows = other_rows(found, batch.rows);
    rest.rows = rows.size();
    rest.columns = take_rows(rest.columns, rows);
    for (Row& row : rows) row = origin.lines ? (*origin.lines)[origin.skipped + row] : origin.skipped + row;
    rest.origin.lines = std::make_shared<Vector<Row>>(std::move(rows));
    rest.origin.skipped = 0;
    return rest;
  }

  std::shared_ptr<const Definitions> definitions_;
  Source whole_;
  ErasedRows erased_;
};

Manifest last_manifest(const Store& store) try {
  const auto generation = store.generation();
  return Manifest::from_bytes(generation ? generation->manifest() : Bytes());
} catch (const StoreError&) {
  return {};  // A compaction must be able to replace damaged tiles.
}

// Opening a source may run a query, so this goes by the columns that it had when it was last compacted.
bool may_have_erased(const Definitions& definitions, size_t source, const Manifest& manifest,
                     std::span<const Erasure> erasures) {
  const Manifest::Source* const compacted = manifest.find(definitions, source);
  const auto is_keyed = [&](const ViewDefinition& view) {
    return view.source == source &&
           std::ranges::any_of(erasures, [&](const Erasure& erasure) { return is_keyed_by(view, erasure.names); });
  };
  if (!compacted || std::ranges::any_of(definitions.views, is_keyed)) return true;
  return !ErasedRows(erasures, definitions, compacted->name, from_arrow(*ipc::read_schema(compacted->schema)))
              .columns()
              .empty();
}

}  // namespace

void leave_out_erased(Definitions& definitions, size_t source, std::vector<Erasure> erasures) {
  const auto whole = std::make_shared<const Definitions>(definitions);
  definitions.sources[source].stand_in =
      [whole, source, shared = std::make_shared<std::vector<Erasure>>(std::move(erasures))](const Schema&) {
        return std::make_unique<RemainingReader>(whole, source, *shared);
      };
}

void leave_out_erased(Definitions& definitions, const Store& store) {
  const std::vector<Erasure> erasures = Erasure::read_all(store);
  if (erasures.empty()) return;
  const Manifest manifest = last_manifest(store);
  for (size_t source = 0; source < definitions.sources.size(); ++source) {
    if (definitions.sources[source].has_history() && may_have_erased(definitions, source, manifest, erasures)) {
      leave_out_erased(definitions, source, erasures);
    }
  }
}

}  // namespace tilesaw
