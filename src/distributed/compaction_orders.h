#pragma once

#include "aggregate/wire.h"
#include "online/cutoff.h"
#include "online/erasure.h"

// What a compaction's driver and its tasks tell each other.
namespace tilesaw {

struct CompactionOrders {
  struct Table {
    std::string view;
    std::string definition;  // It may be an earlier version, which only the store has.
    std::vector<Instant> edges;
    size_t number = 0;
  };

  size_t source = 0;
  size_t tasks = 1;
  std::vector<Erasure> erasures;

  // To count the events:
  Seam::Counting counting;

  // Or else to build these:
  std::vector<Table> tables;
  std::string manifest;  // Of this source alone.
  std::string store_address;
  std::string ticket;
};

struct CompactionReport {
  std::vector<Census::Stretch> hours;  // In a build, any stretches that cover the events before the cutoff.
  std::vector<size_t> keys;            // Of each table.
  std::string receipt;
};

template <>
struct wire::Members<Census::Stretch> {
  static auto of(auto& stretch) { return std::tie(stretch.count, stretch.oldest, stretch.newest); }
};
template <>
struct wire::Members<CompactionOrders::Table> {
  static auto of(auto& table) { return std::tie(table.view, table.definition, table.edges, table.number); }
};
template <>
struct wire::Members<CompactionOrders> {
  static auto of(auto& orders) {
    return std::tie(orders.source, orders.tasks, orders.erasures, orders.counting.cuts, orders.counting.distinct_from,
                    orders.tables, orders.manifest, orders.store_address, orders.ticket);
  }
};
template <>
struct wire::Members<CompactionReport> {
  static auto of(auto& report) { return std::tie(report.hours, report.keys, report.receipt); }
};

}  // namespace tilesaw
