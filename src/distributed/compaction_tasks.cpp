#include <arrow/buffer.h>

#include "base/names.h"
#include "base/url.h"
#include "distributed/cargo.h"
#include "distributed/compaction.h"
#include "distributed/compaction_orders.h"
#include "offline/partitioning.h"
#include "online/erased_rows.h"
#include "online/remaining_history.h"
#include "online/view_compactor.h"
#include "store/embedded_store.h"
#include "store/open.h"

namespace tilesaw {
namespace {

constexpr size_t kCountChannel = 0;
constexpr size_t kEventChannel = 1;  // Each table has one from here on.

void send_counts(const std::vector<Census::Stretch>& stretches, const TaskIo& io) {
  Outbox outbox;
  wire::write(outbox.begin(0, kCountChannel), stretches);
  outbox.send(io);
}

void receive_counts(const Mail& mail, Census& census) {
  for (const auto& packet : mail.packets) census.add(wire::from_bytes<std::vector<Census::Stretch>>(Bytes(*packet)));
}

// Copies of an event meet at the task of its hour. All other events are counted where they are read.
void scatter_times(const Source& source, const CompactionOrders& orders, const TaskIo& io) {
  Census census(orders.counting.cuts);
  const size_t batch_rows = choose_batch_rows(source.data, 0, io.memory_limit);
  if (orders.counting.distinct_from == kDistantFuture) {
    source.data.scan({source.time}, batch_rows, [&](const Batch& batch, Dataset::Position /*position*/) {
      census.add(read_times(source, batch));
    });
    return send_counts(census.stretches(), io);
  }
  scan_source(source, {}, batch_rows, [&](const SourceRows& rows, Dataset::Position /*position*/) {
    Vector<Instant> others;
    std::vector<Vector<Row>> by_task(orders.tasks);
    for (Row row = 0; const Instant time : rows.times) {
      orders.counting.counts_once(rows, row) ? by_task[task_of_hour(time, orders.tasks)].push_back(row)
                                             : others.push_back(time);
      ++row;
    }
    census.add(others);
    const Column times = Column::of(rows.times);
    const Column contents = Column::of(rows.contents);
    Outbox outbox;
    for (size_t task = 0; task < orders.tasks; ++task) {
      if (by_task[task].empty()) continue;
      pack_columns(std::array{&times, &contents}, by_task[task], outbox.begin(task, kEventChannel));
    }
    outbox.send(io);
  });
  send_counts(census.stretches(), io);
}

CompactionReport gather_times(const CompactionOrders& orders, Inbox& inbox) {
  Census census(orders.counting.cuts);
  std::mutex mutex;
  IdentifiedEvents events;
  inbox.drain([&](const Mail& mail) {
    if (mail.channel == kCountChannel) return receive_counts(mail, census);
    const std::vector<Column> columns = unpack_columns(mail);
    const std::scoped_lock lock(mutex);
    for (size_t row = 0; row < columns[0].size(); ++row)
      events.emplace_back(columns[0].words[row], columns[1].words[row]);
  });
  census.add(distinct_times(std::move(events)));
  return {.hours = census.stretches()};
}

// A task's part in building a source's tables.
class Builder {
 public:
  Builder(const Definitions& definitions, const Source& source, const CompactionOrders& orders)
      : source_(source), orders_(orders), compaction_(Manifest::from_bytes(orders.manifest).sources.at(0)) {
    for (const CompactionOrders::Table& table : orders.tables) {
      definitions_.push_back(definitions.parse_view(table.view, table.definition, "view " + quote(table.view)));
      views_.push_back(bind_view(definitions_.back(), source));
    }
  }

  void scatter(const TaskIo& io) const {
    std::vector<const View*> views;
    for (const View& view : views_) views.push_back(&view);
    std::mutex mutex;
    Census::Stretch compacted;
    const auto send = [&](const SourceRows& rows, Dataset::Position /*position*/) {
      for (size_t channel = kEventChannel; const View& view : views_) {
        Outbox outbox;
        pack_events(view, rows, channel++, orders_.tasks, outbox);
        outbox.send(io);
      }
      const std::scoped_lock lock(mutex);
      for (const Instant time : rows.times) {
        if (time < compaction_.cutoff) compacted.merge({1, time, time});
      }
    };
    scan_source(source_, views, choose_batch_rows(source_.data, 0, io.memory_limit), send);
    if (compacted.count > 0) send_counts({compacted}, io);
  }

  CompactionReport gather(Inbox& inbox) const {
    // A folder's log can be open on only one machine, and a share has no need of it.
    const auto store = Url::has_scheme(orders_.store_address) ? open_existing_store(orders_.store_address) : nullptr;
    const auto share = store ? store->join_load(orders_.ticket) : join_embedded_load(orders_.ticket);
    Census census;
    std::deque<ViewHistory> histories;
    for (const View& view : views_) histories.emplace_back(view, inbox.partitions(), ViewHistory::kAllKeys);
    inbox.drain([&](const Mail& mail) {
      mail.channel == kCountChannel ? receive_counts(mail, census)
                                    : unpack_events(mail, histories.at(mail.channel - kEventChannel));
    });

    CompactionReport report{.hours = census.stretches()};
    Progress progress;
    for (const CompactionOrders::Table& table : orders_.tables) {
      report.keys.push_back(
          ViewCompactor(histories.front(), compaction_, table.edges).run(*share, table.number, progress));
      histories.pop_front();
    }
    report.receipt = share->finish();
    return report;
  }

 private:
  const Source& source_;
  const CompactionOrders& orders_;
  Manifest::Source compaction_;
  std::deque<ViewDefinition> definitions_;
  std::deque<View> views_;
};

}  // namespace

void scatter_history(const Definitions& definitions, Bytes orders, const TaskIo& io) {
  const auto given = wire::from_bytes<CompactionOrders>(orders);
  Definitions remaining = definitions;
  if (!given.erasures.empty()) leave_out_erased(remaining, given.source, given.erasures);
  const Source source = Source::open(remaining, given.source, true);
  given.tables.empty() ? scatter_times(source, given, io) : Builder(remaining, source, given).scatter(io);
}

std::string gather_history(const Definitions& definitions, Bytes orders, const TaskIo& io) {
  const auto given = wire::from_bytes<CompactionOrders>(orders);
  const Source source = Source::open(definitions, given.source, true);
  Inbox inbox(io.feed);
  return wire::to_bytes(given.tables.empty() ? gather_times(given, inbox)
                                             : Builder(definitions, source, given).gather(inbox));
}

}  // namespace tilesaw
