#include "distributed/compaction.h"
#include "distributed/compaction_orders.h"
#include "distributed/stand_ins.h"
#include "online/engine.h"
#include "online/erased_rows.h"

namespace tilesaw {
namespace {

class ClusterPass final : public HistoryPass {
 public:
  ClusterPass(const Cluster& cluster, const Definitions& definitions, const Source& source, size_t index,
              std::span<const View* const> views)
      : cluster_(cluster),
        source_(source),
        index_(index),
        views_(views),
        erasures_(Erasure::read_all(*open_existing_store(store_address(definitions, cluster.store_address)))),
        erased_columns_(ErasedRows(erasures_, definitions, source.definition.name, source.data.schema()).columns()) {}

  void count(Seam& seam) override {
    const Seam::Counting counting = seam.counting();
    const bool needs_ids = counting.distinct_from != kDistantFuture;
    const CompactionOrders orders{.source = index_, .tasks = needs_ids ? cluster_.tasks : 1, .counting = counting};
    for (const CompactionReport& report :
         run(orders, needs_ids ? needed_columns(source_, {}) : std::vector{source_.time})) {
      seam.add_counted(report.hours);
      std::ranges::copy(report.hours, std::back_inserter(hours_));
    }
  }

  std::vector<size_t> build(const Manifest::Source& compaction, std::span<const TableOrder> tables,
                            BulkLoad& load) override {
    if (tables.empty()) return {};
    CompactionOrders orders{.source = index_,
                            .tasks = cluster_.tasks,
                            .manifest = Manifest{.sources = {compaction}}.to_bytes(),
                            .store_address = cluster_.store_address,
                            .ticket = load.ticket()};
    for (const auto& [view, edges, number] : tables) {
      orders.tables.push_back({view->definition.name, view->definition.text, edges, number});
    }
    std::vector<size_t> keys(tables.size());
    std::vector<std::string> receipts;
    Census::Stretch compacted;
    for (const CompactionReport& report : run(orders, needed_columns(source_, views_))) {
      std::ranges::transform(keys, report.keys, keys.begin(), std::plus());
      for (const Census::Stretch& stretch : report.hours) compacted.merge(stretch);
      receipts.push_back(report.receipt);
    }
    // The cutoff was judged by the first reading. Late events that only the second saw do no harm.
    if (compacted.count < count_before(compaction.cutoff) || compacted.newest > compaction.watermark) {
      throw DataError("{} changed while it was compacted. Nothing was changed; try again", source_.subject());
    }
    load.adopt(receipts);
    return keys;
  }

  Summary::SourceRows rows() const override {
    return {.name = source_.definition.name, .read = count_before(kDistantFuture)};
  }

 private:
  std::vector<CompactionReport> run(CompactionOrders orders, const std::vector<size_t>& wanted) const {
    std::set<size_t> columns = erased_columns_;
    columns.insert(wanted.begin(), wanted.end());
    if (!erased_columns_.empty()) orders.erasures = erasures_;
    std::vector<CompactionReport> reports;
    for (const std::string& report : cluster_.run({.source = index_,
                                                   .description = describe_columns(source_),
                                                   .columns = {columns.begin(), columns.end()},
                                                   .tasks = orders.tasks,
                                                   .orders = wire::to_bytes(orders)})) {
      reports.push_back(wire::from_bytes<CompactionReport>(report));
    }
    return reports;
  }

  size_t count_before(Instant time) const {
    size_t count = 0;
    for (const Census::Stretch& hour : hours_) count += hour.newest < time ? hour.count : 0;
    return count;
  }

  const Cluster& cluster_;
  const Source& source_;
  size_t index_;
  std::span<const View* const> views_;
  std::vector<Erasure> erasures_;
  std::set<size_t> erased_columns_;
  std::vector<Census::Stretch> hours_;
};

}  // namespace

OpenPass passes_on(const Cluster& cluster, const Definitions& definitions) {
  return [&](const Source& source, std::span<const View* const> views) -> std::unique_ptr<HistoryPass> {
    const size_t index = definitions.source_named(source.definition.name);
    return cluster.sources.contains(index) ? std::make_unique<ClusterPass>(cluster, definitions, source, index, views)
                                           : nullptr;
  };
}

}  // namespace tilesaw
