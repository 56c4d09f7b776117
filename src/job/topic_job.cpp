#include "job/topic_job.h"

#include <arrow/type.h>

#include "base/names.h"
#include "job/endpoints.h"
#include "job/sampling.h"
#include "query/record_key.h"
#include "text/cells.h"

namespace tilesaw::tilesql {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kBatchRecords = size_t{1} << 13;
constexpr Duration kDefaultDelay = 5 * kSecond;
constexpr auto kShortestRound = 20ms;
constexpr auto kLongestRound = 1s;
constexpr auto kCheckpointEvery = 10s;
// Sorting and saving the state take time in proportion to it, so a round lasts this many times as long as they did.
constexpr int kWorkPerOverhead = 4;

// Reads in rounds, and closes windows between them, when the state is exactly that of the reader's positions.
class TopicJob {
 public:
  TopicJob(const JobOptions& options, const Query& query)
      : options_(options),
        query_(query),
        ends_(options, query),
        feeder_(options, query, ends_.source()),
        watermarks_(ends_.source().partitions()),
        of_round_(watermarks_) {}

  JobTally run(const Schema& widened) {
    const auto found = ends_.state() ? ends_.state()->load(ends_.identity()) : std::nullopt;
    found ? resume(found->checkpoint, found->state) : start(widened);
    for (bool is_last = !aggregation_; !is_last;) {
      read_round();
      is_last = reader_->has_reached_goal() || options_.is_stopped();
      close_due(is_last);
    }
    if (options_.is_stopped() && !options_.follows) throw Cancelled();
    if (aggregation_) finish();
    tally_.rejected += ends_.withheld();
    return tally_;
  }

  // Forgets the job, unless it has written anything or could not read it all again.
  bool try_to_discard() {
    if (first_offsets_ != ends_.source().starts() || (tally_.written > 0 && !ends_.sink().appears_whole()))
      return false;
    if (ends_.state()) ends_.state()->clear();
    return true;
  }

 private:
  void open_reader(const kafka::Offsets& positions) {
    saved_positions_ = positions;
    reader_.emplace(ends_.source(), positions,
                    TopicReader::Options{.goal = options_.follows ? std::nullopt : std::optional(ends_.source().ends()),
                                         .accepts_loss = options_.accepts_loss,
                                         .header = options_.reads_tiles ? kClosedHeader : nullptr});
  }

  void resume(const Checkpoint& checkpoint, Bytes state) {
    for (const Field& field : options_.declared) {
      const auto column = find_field(checkpoint.columns, field.name);
      if (!column || checkpoint.columns[*column].type->Equals(field.type)) continue;
      throw DefinitionError(
          "{} cannot be resumed, as the type of {} has changed from {}; give a new --state to start over",
          ends_.state()->name(), quote(field.name), type_name(checkpoint.columns[*column].type));
    }
    aggregation_ = std::make_unique<Aggregation>(options_, checkpoint.columns, checkpoint.tile_type, ends_.sink());
    TileReader in(state);
    aggregation_->load(in);
    watermarks_.newest = checkpoint.newest;
    open_reader(checkpoint.positions);
    ends_.sink().open(aggregation_->output(), checkpoint.sink_mark);
    if (!checkpoint.closing) return;
    Closing closing(aggregation_->groups(), *checkpoint.closing);
    tally_.written += aggregation_->write(closing, *checkpoint.closing, ends_.withhold());
    closing.complete(options_.allowed_lateness);
  }

  void start(const Schema& widened) {
    first_offsets_ = ends_.source().starts();
    if (std::ranges::any_of(*first_offsets_, [](auto& start) { return start.second > 0; })) {
      warn(
          fmt::format("{} has lost its first records, so the earliest windows may lack events", ends_.source().name()));
    }
    open_reader(*first_offsets_);
    const auto sample = std::make_shared<TopicReader::Read>();
    aggregation_ = Sampling{options_, query_, widened, feeder_, ends_.sink()}.bind(*reader_, *sample);
    if (!aggregation_) return;
    ends_.sink().open(aggregation_->output(), std::nullopt);
    has_types_ = sample->records.size() > 0;
    pipeline([&, rest = sample->records.view(kTextPadding)] mutable {
      const Feeder::Records batch = rest.first(std::min(kBatchRecords, rest.size()));
      rest = rest.subspan(batch.size());
      return batch.empty() ? nullptr : feed(sample, batch);
    });
  }

  Task feed(const std::shared_ptr<TopicReader::Read>& read, Feeder::Records records) {
    return [this, read, records] -> OrderedStep {
      const auto prepared = std::make_shared<Feeder::Prepared>(feeder_.prepare(records, *aggregation_));
      if (!options_.reads_tiles) feeder_.add(records, *prepared, *aggregation_);
      return [this, read, records, prepared] {
        if (options_.reads_tiles) feeder_.add(records, *prepared, *aggregation_);
        ends_.keep(prepared->letters, ends_.source().address().topic);
        tally_ += prepared->tally;
        of_round_.append(prepared->watermarks);
        has_ordered_writer_ |= !read->headers.empty();
        for (const auto& [partition, text] : read->headers) {
          if (const auto closed = parse_time(text, DayOrder::kDayFirst)) of_round_.note(partition, closed->time);
        }
      };
    };
  }

  void read_round() {
    const auto began = Clock::now();
    const auto is_over = [&] {
      const auto lasted = Clock::now() - began;
      return reader_->has_reached_goal() || options_.is_stopped() ||
             (lasted >= kWorkPerOverhead * overhead_ &&
              lasted >= (reader_->is_caught_up() ? kShortestRound : kLongestRound));
    };
    pipeline([&] -> Task {
      const auto read = std::make_shared<TopicReader::Read>();
      while (!is_over() && reader_->read(*read, kBatchRecords)) {
      }
      return read->records.size() == 0 ? nullptr : feed(read, read->records.view(kTextPadding));
    });
  }

  Instant find_watermark() {
    for (size_t partition = 0; partition < of_round_.last.size(); ++partition) {
      if (of_round_.has_events(partition)) reader_->hear(partition);
    }
    watermarks_.append(std::exchange(of_round_, PartitionWatermarks(of_round_.last.size())));
    if (query_.windowing.kind == Windowing::Kind::kLifetime) return kDistantPast;
    // The clock keeps an event that is dated a little ahead from making others late.
    const Instant latest = options_.reads_tiles ? kDistantFuture : wall_clock();
    const Duration delay = options_.watermark_delay.value_or(options_.reads_tiles ? 0 : kDefaultDelay);
    const std::vector<bool> is_at_end = reader_->seem_quiet(0);
    const auto without = [&](const std::vector<bool>& quiet) {
      return std::max(kDistantPast, std::min(latest, watermarks_.of_topic(is_at_end, quiet)) - delay);
    };
    std::vector<bool> quiet = reader_->seem_quiet(has_ordered_writer_ ? 0 : options_.idle_timeout);
    const Instant of_all = without(std::vector<bool>(quiet.size()));
    if (without(quiet) == of_all || !aggregation_->groups().may_be_due(without(quiet))) return of_all;
    reader_->confirm_quiet(quiet);
    return without(quiet);
  }

  // A lifetime is written when a bounded job ends, and now and then by one that follows.
  bool may_write(bool is_last) {
    if (query_.windowing.kind != Windowing::Kind::kLifetime) return true;
    return options_.follows &&
           (is_last || Clock::now() - written_at_ >= std::chrono::microseconds(options_.emit_every));
  }

  void close_due(bool is_last) {
    const Instant watermark = find_watermark();
    const auto began = Clock::now();
    std::optional<Closing> closing;
    if (may_write(is_last) && aggregation_->groups().may_be_due(watermark))
      closing.emplace(aggregation_->groups(), watermark);
    const bool has_rows = closing && closing->size() > 0;
    const bool is_stale = began - saved_at_ >= kCheckpointEvery && reader_->positions() != saved_positions_;
    if (ends_.state() && !ends_.sink().appears_whole() && (has_rows || is_stale)) {
      save(ends_.sink().mark(), has_rows ? std::optional(watermark) : std::nullopt);
    }
    overhead_ = Clock::now() - began;
    if (has_rows) {
      tally_.written += aggregation_->write(*closing, watermark, ends_.withhold());
      written_at_ = Clock::now();
    }
    if (closing) closing->complete(options_.allowed_lateness);
  }

  void finish() {
    const std::string mark = ends_.sink().mark();  // What follows is unfinished, and the next run replaces it.
    if (!options_.follows && !(query_.tile() && query_.windowing.has_grid()))
      tally_.written += aggregation_->write_rest(ends_.withhold());
    ends_.sink().finish();
    if (ends_.state() && has_types_) save(mark, std::nullopt);
  }

  void save(std::string sink_mark, std::optional<Instant> closing) {
    ends_.source().verify();
    saved_positions_ = reader_->positions();
    ends_.state()->save({.identity = ends_.identity(),
                         .columns = aggregation_->input(),
                         .tile_type = aggregation_->tile_type(),
                         .positions = saved_positions_,
                         .newest = watermarks_.newest,
                         .sink_mark = std::move(sink_mark),
                         .closing = closing},
                        *aggregation_);
    saved_at_ = Clock::now();
  }

  const JobOptions& options_;
  const Query& query_;
  Endpoints ends_;
  Feeder feeder_;
  PartitionWatermarks watermarks_;
  PartitionWatermarks of_round_;
  std::optional<kafka::Offsets> first_offsets_;  // Unless it has resumed.
  std::optional<TopicReader> reader_;
  std::unique_ptr<Aggregation> aggregation_;
  bool has_types_ = true;  // An empty topic shows none.
  // Tiles from `tilesaw sql` come after all earlier ones, so no partition that is read to its end need be waited for.
  bool has_ordered_writer_ = false;
  JobTally tally_;
  kafka::Offsets saved_positions_;
  Clock::time_point saved_at_ = Clock::now();
  Clock::time_point written_at_;
  Clock::duration overhead_{};
};

}  // namespace

JobTally run_topic_job(const JobOptions& options, const Query& query) {
  for (Schema widened;;) {
    TopicJob job(options, query);
    try {
      return job.run(widened);
    } catch (const NarrowType& error) {
      if (!job.try_to_discard()) throw DataError("{}", error.what());
      override_types(widened, {error.wider});
    }
  }
}

}  // namespace tilesaw::tilesql
