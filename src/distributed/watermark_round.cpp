#include <numeric>

#include <arrow/type.h>

#include "base/sort.h"
#include "distributed/cargo.h"
#include "distributed/round.h"
#include "offline/spine_chunks.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

constexpr size_t kTimeChannel = Round::kRowChannel + 1;

class WatermarkRound final : public Round {
 public:
  WatermarkRound(const Context& context, std::shared_ptr<arrow::Table> rows, size_t source)
      : tasks_(context.tasks),
        source_(source),
        // The features that earlier rounds add have other names here, so the whole service suits these rows.
        spine_(context.plan, context.service, with_table(context.spine, std::move(rows))) {}

  std::map<size_t, std::vector<const View*>> sources() const override { return {{source_, {}}}; }
  std::vector<Type> added() const override { return {arrow::int64()}; }

  Vector<Row> route(const Batch& rows) const override {
    Vector<Row> tasks(rows.rows);
    std::ranges::transform(spine_.times(rows), tasks.begin(), [&](Instant time) { return task_of_hour(time, tasks_); });
    return tasks;
  }

  // A time goes to every hour in which it may be the watermark: from its arrival up to that of the batch's next
  // greater.
  void pack(size_t /*source*/, const SourceRows& rows, Outbox& outbox) const override {
    Vector<Instant> arrived = rows.arrivals.value_or(rows.times);
    Vector<Row> order(arrived.size());
    std::ranges::iota(order, 0);
    sort_by_key(arrived, order);
    Column times;
    Column arrivals;
    for (size_t i = 0; i < order.size(); ++i) {
      if (times.size() > 0 && rows.times[order[i]] <= times.words.back()) continue;
      times.words.push_back(rows.times[order[i]]);
      arrivals.words.push_back(arrived[i]);
    }
    std::vector<Vector<Row>> by_task(tasks_);
    for (Row row = 0; row < times.size(); ++row) {
      const Instant next = row + 1 < times.size() ? arrivals.words[row + 1] : kDistantFuture;
      Instant hour = floor_to(arrivals.words[row], kHour);
      for (size_t sent = 0; sent < tasks_ && hour < next; ++sent, hour += kHour) {
        by_task[task_of_hour(hour, tasks_)].push_back(row);
      }
    }
    std::vector<const Column*> columns = {&times};
    if (rows.arrivals) columns.push_back(&arrivals);
    for (size_t task = 0; task < tasks_; ++task) pack_columns(columns, by_task[task], outbox.begin(task, kTimeChannel));
  }

  void run(Inbox& inbox, size_t /*memory_limit*/, Writer& writer) const override {
    Watermarks watermarks;
    SpineChunks chunks;
    inbox.drain([&](const Mail& mail) {
      if (mail.channel == kRowChannel)
        return void(chunks.add(unpack_rows(mail, spine_.data().schema()), mail.position));
      const std::vector<Column> columns = unpack_columns(mail);
      watermarks.add(columns[0].words, columns.size() > 1 ? std::optional(columns[1].words) : std::nullopt);
    });
    watermarks.seal();
    parallel_for(chunks.size(), [&](size_t chunk) {
      Batch rows = chunks.take(chunk);
      Vector<Instant> times = spine_.times(rows);
      // Without a watermark the edge is the row's time, as it is with a watermark at that time.
      for (Instant& time : times) time = watermarks.at(time, time).value_or(time);
      rows.columns.push_back(to_arrow(Column::of(std::move(times)), arrow::int64()));
      writer.encode(rows)();
    });
  }

 private:
  size_t tasks_;
  size_t source_;
  Spine spine_;
};

}  // namespace

std::unique_ptr<Round> make_watermark_round(const Round::Context& context, std::shared_ptr<arrow::Table> rows,
                                            size_t source) {
  return std::make_unique<WatermarkRound>(context, std::move(rows), source);
}

}  // namespace tilesaw
