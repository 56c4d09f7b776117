#include "skew/serving_log.h"

#include <ranges>

#include <absl/time/time.h>
#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/device.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/uri.h>

#include "base/log.h"
#include "base/status.h"
#include "files/whole_file.h"
#include "value/from_arrow.h"
#include "value/to_arrow.h"

namespace tilesaw {
namespace {

using Samples = std::span<ServingLog::Sample>;

// Between these, the pause is such that writing takes a small share of one core.
constexpr Duration kShortestPause = 20 * kMillisecond;
constexpr Duration kLongestPause = 500 * kMillisecond;
constexpr int kPausePerWork = 30;
// A file is left alone once it has reached either.
constexpr int64_t kFullBytes = int64_t{1} << 20;
constexpr Duration kFullAge = 10 * kMinute;
// Keeping a request takes about as much room as this many more rows.
constexpr size_t kRowsPerRequest = 16;

Instant time_of_writing(const Location& file) {
  return modified_at(check(file.filesystem->GetFileInfo(file.path), file.name()));
}

Array concatenate(Samples samples, const Type& type, auto array_of) {
  std::vector<Array> parts;
  for (const ServingLog::Sample& sample : samples) {
    const Answer& answer = sample.reply.answer;
    const Array& part = array_of(answer);
    parts.push_back(part ? to_plain(part) : check(arrow::MakeArrayOfNull(type, static_cast<int64_t>(answer.rows))));
  }
  return check(arrow::Concatenate(parts));
}

// The samples' bytes are not copied.
Answer join_answers(Samples samples) {
  const Answer& first = samples[0].reply.answer;
  Answer all{.schema = first.schema, .arrow_schema = first.arrow_schema};
  for (const Column& column : first.columns) all.columns.push_back({.form = column.form});
  for (const ServingLog::Sample& sample : samples) {
    const Answer& answer = sample.reply.answer;
    for (size_t i = 0; const Column& part : answer.columns) {
      Column& column = all.columns[i++];
      for (size_t row = 0; row < answer.rows; ++row) {
        part.form == Form::kWord ? column.words.push_back(part.words[row]) : column.bytes.push_back(part.bytes[row]);
        column.valid.push_back(part.is_valid(row));
      }
    }
    for (const auto [row, feature, reason] : answer.unavailable) {
      all.unavailable.push_back(
          {static_cast<Row>(all.rows + row), feature, static_cast<Row>(all.reasons.size() + reason)});
    }
    all.reasons.insert(all.reasons.end(), answer.reasons.begin(), answer.reasons.end());
    all.rows += answer.rows;
  }
  for (size_t i = 0; i < first.derived.size(); ++i) {
    all.derived.push_back(concatenate(samples, nullptr, [&](const Answer& answer) { return answer.derived[i]; }));
  }
  return all;
}

// The samples have one service and one epoch.
std::shared_ptr<arrow::Table> to_table(Samples samples) {
  using Sample = ServingLog::Sample;
  const Epoch& epoch = *samples[0].reply.epoch;
  const ServiceReader& service = *samples[0].reply.service;
  Schema schema;
  std::vector<Array> columns;
  const auto add = [&](std::string name, Array array) {
    schema.push_back({.name = std::move(name), .type = array->type()});
    columns.push_back(std::move(array));
  };
  // Values for which `is_known` fails are null.
  const auto add_fact = [&](std::string name, const Type& type, auto word_of, bool is_known = true) {
    Column column;
    for (const Sample& sample : samples) {
      column.words.insert(column.words.end(), sample.reply.answer.rows, static_cast<Word>(word_of(sample)));
    }
    add(std::move(name), to_arrow(is_known ? std::move(column) : Column::nulls(Form::kWord, column.size()), type));
  };
  const auto always = [](auto value) { return [value](const Sample&) { return value; }; };
  const Type time = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");

  for (size_t i = 0; const Field& input : service.service().inputs()) {
    add(input.name, concatenate(samples, input.type, [&](const Answer& answer) { return answer.inputs[i]; }));
    ++i;
  }
  add_fact(served::kAt, time, [](const Sample& sample) { return sample.reply.answer.at; });
  const auto features = join_answers(samples).take_batch();
  for (int i = 0; i < features->num_columns(); ++i) add(features->column_name(i), features->column(i));

  add_fact(served::kServedAt, time, [](const Sample& sample) { return sample.served_at; });
  Column edges{.form = Form::kText};
  for (const Sample& sample : samples) {
    const size_t rows = edges.size() + sample.reply.answer.rows;
    edges.bytes.resize(rows, !sample.edge                                   ? ""
                             : sample.edge == LeadingEdge::Kind::kWallClock ? "wall_clock"
                                                                            : "latest_event_time");
    edges.valid.resize(rows, sample.edge.has_value());
  }
  add(served::kLeadingEdge, to_arrow(std::move(edges), arrow::utf8()));
  add_fact(served::kGeneration, arrow::int64(), always(epoch.generation()));
  add_fact(served::kCompactedAt, time, always(epoch.manifest().compacted_at), epoch.generation() != 0);
  for (size_t i = 0; const Answer::CaughtUp& named : samples[0].reply.answer.caught_up) {
    const OnlineSource& source = epoch.source(epoch.plan().definitions().source_named(named.source));
    const Manifest::Source& compaction = source.compaction();
    const auto name = std::bind_front(served::column_of, std::cref(source.source().definition));
    const auto applied = [index = i++](const Sample& sample) { return sample.reply.answer.caught_up[index].applied; };
    add_fact(name(served::kCutoff), time, always(compaction.cutoff), compaction.cutoff != kDistantPast);
    add_fact(name(served::kCompactedEvents), arrow::int64(), always(compaction.events), compaction.events >= 0);
    add_fact(name(served::kSeam), arrow::int64(), always(compaction.seam), compaction.log_is_history());
    add_fact(name(served::kEntry), arrow::int64(), [&](const Sample& sample) { return applied(sample).entry; });
    add_fact(name(served::kRow), arrow::int64(), [&](const Sample& sample) { return applied(sample).row; });
  }
  return arrow::Table::Make(to_arrow(schema), columns);
}

}  // namespace

ServingLog::ServingLog(Location folder, std::optional<double> share) : folder_(std::move(folder)), share_(share) {
  if (folder_.is_local) check(folder_.filesystem->CreateDir(folder_.path), folder_.name());
  writer_.emplace(
      kShortestPause,
      [this, due = kDistantPast] mutable {
        const Instant start = wall_clock();
        if (start < due && start >= flushed_at_) return;
        flush();
        due = start + std::min(kLongestPause, kPausePerWork * (wall_clock() - start));
      },
      warn);
}

ServingLog::~ServingLog() {
  writer_.reset();
  flush();
}

bool ServingLog::takes(const Answer& answer) {
  const std::scoped_lock lock(mutex_);
  // As the allowance runs low the chance falls, until just as much is spent as comes in.
  std::bernoulli_distribution is_taken(share_.value_or(std::clamp(allowance_ / kBurst, 0.0, 1.0)));
  if (answer.rows == 0 || !is_taken(random_)) return false;
  if (waiting_values_ >= kMostWaitingValues) {
    dropped_ += answer.rows;
    return false;
  }
  allowance_ -= static_cast<double>(answer.rows);
  waiting_values_ += (answer.rows + kRowsPerRequest) * answer.schema->size();
  return true;
}

void ServingLog::offer(const Engine::Reply& reply, std::optional<LeadingEdge::Kind> edge) {
  if (!takes(reply.answer)) return;
  Sample sample{.reply = reply, .served_at = wall_clock(), .edge = edge};
  // Inputs may lie in the request's own bytes, and so may a derived feature that only repeats one.
  for (std::vector<Array>* arrays : {&sample.reply.answer.inputs, &sample.reply.answer.derived}) {
    for (Array& array : *arrays) array = array ? check(array->CopyTo(arrow::default_cpu_memory_manager())) : nullptr;
  }
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(sample));
}

void ServingLog::flush() {
  const Instant now = wall_clock();
  const double seconds = static_cast<double>(now - std::exchange(flushed_at_, now)) / kSecond;
  std::unique_lock lock(mutex_);
  std::vector<Sample> samples = std::exchange(waiting_, {});
  const size_t dropped = std::exchange(dropped_, 0);
  waiting_values_ = 0;
  allowance_ = std::min(2 * kBurst, allowance_ + std::max(0.0, seconds) * kVectorsPerSecond);
  lock.unlock();

  if (dropped) warn("some served vectors were not logged, as writing cannot keep up; lower --log-sample");
  const auto reader_of = [](const Sample& sample) { return sample.reply.service; };  // Each epoch has its own.
  std::ranges::stable_sort(samples, {}, reader_of);
  const auto is_alike = [&](const Sample& a, const Sample& b) { return reader_of(a) == reader_of(b); };
  for (const auto alike : samples | std::views::chunk_by(is_alike)) {
    try {
      append(alike);
    } catch (const std::exception& error) {
      warn(fmt::format("some served vectors were not logged: {}", error.what()));
    }
  }
}

void ServingLog::append(std::span<Sample> samples) {
  const Engine::Reply& first = samples[0].reply;
  const Service& service = first.service->service();
  OpenFile& file = files_[service.definition.name];
  std::shared_ptr<arrow::Table> rows = to_table(samples);
  if (file.epoch.lock() == first.epoch && flushed_at_ - file.opened_at < kFullAge &&
      arrow::util::TotalBufferSize(*file.vectors.table) < kFullBytes &&
      time_of_writing(file.location) == file.written_at) {
    // Only some have a column of what was unavailable.
    rows = check(check(arrow::ConcatenateTables({file.vectors.table, rows}, {.unify_schemas = true}))->CombineChunks());
  } else {
    const std::string folder = folder_.path + "/service=" + arrow::util::UriEscape(service.definition.name);
    const std::string time = absl::FormatTime("%Y%m%dT%H%M%SZ", absl::FromUnixMicros(flushed_at_), absl::UTCTimeZone());
    if (folder_.is_local) check(folder_.filesystem->CreateDir(folder), folder_.name());
    const auto view_of = [&](size_t join) -> const View& { return first.service->joins()[join].view(); };
    file = {.location = folder_.at(fmt::format("{}/{}-{:016x}.parquet", folder, time, random_number())),
            .epoch = first.epoch,
            .opened_at = flushed_at_,
            .vectors = {.header = served::Header::of(first.epoch->plan().definitions(), service, view_of)}};
  }
  file.vectors.table = std::move(rows);
  served::write(file.location, file.vectors);
  file.written_at = time_of_writing(file.location);
}

}  // namespace tilesaw
