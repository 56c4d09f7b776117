#include "online/schedule.h"

#include "files/listing.h"

namespace tilesaw {
namespace {

constexpr Duration kSurveyInterval = 2 * kSecond;
constexpr Duration kUnwatchedInterval = kHour;
constexpr Duration kRetryInterval = 5 * kMinute;

}  // namespace

CompactionSchedule::CompactionSchedule(const Definitions& definitions, std::optional<Cron> cron,
                                       std::optional<Duration> horizon)
    : definitions_(definitions), cron_(cron), horizon_(horizon) {}

void CompactionSchedule::begin(Instant now) {
  if (cron_) return void(next_compaction_ = cron_->next_after(now));
  last_seen_ = compacted_ = survey();
  next_survey_ = now + kSurveyInterval;
  next_compaction_ = kDistantFuture;
  for (const SourceDefinition& source : definitions_.sources) {
    const Duration half_horizon = horizon_.value_or(source.online.horizon) / 2;
    next_compaction_ =
        std::min(next_compaction_, now + std::min(half_horizon, source.path ? half_horizon : kUnwatchedInterval));
  }
  // A batch-only view needs its next edge finished, whether or not history has anything new for it.
  for (const ViewDefinition& view : definitions_.views) {
    if (!view.is_batch_only()) continue;
    next_compaction_ = std::min(next_compaction_, floor_to(now, view.edge.schedule) + view.edge.schedule +
                                                      std::min(view.edge.delay, view.edge.schedule) / 2);
  }
}

void CompactionSchedule::retry_soon(Instant now) {
  next_compaction_ = std::min(next_compaction_, now + kRetryInterval);
}

bool CompactionSchedule::is_due(Instant now) {
  if (now >= next_compaction_) return true;
  if (cron_ || now < next_survey_) return false;
  next_survey_ = now + kSurveyInterval;
  // Files that are still changing are still being written.
  const std::string before = std::exchange(last_seen_, survey());
  return last_seen_ == before && last_seen_ != compacted_;
}

std::string CompactionSchedule::survey() const {
  std::string files;
  for (const SourceDefinition& source : definitions_.sources) {
    if (!source.path) continue;
    try {
      for (const File& file : list_files(Location::parse(source.path.text, definitions_.base))) {
        files += fmt::format("{} {} {}\n", file.location.path, file.size, file.modified);
      }
    } catch (const Error& error) {
      files += error.what();  // The compaction will report it.
    }
  }
  return files;
}

}  // namespace tilesaw
