#pragma once

#include "plan/definitions.h"
#include "time/cron.h"

namespace tilesaw {

// Says when to compact: by the clock if there is a cron schedule, and otherwise when history has changed.
class CompactionSchedule {
 public:
  // The definitions outlive it. `horizon` overrides theirs.
  CompactionSchedule(const Definitions& definitions, std::optional<Cron> cron, std::optional<Duration> horizon);

  // Call as a compaction starts, so that a change during it brings another.
  void begin(Instant now);
  // Has the one that began tried again before long.
  void retry_soon(Instant now);
  // Call often.
  bool is_due(Instant now);

 private:
  // The names, sizes and times of all files.
  std::string survey() const;

  const Definitions& definitions_;
  std::optional<Cron> cron_;
  std::optional<Duration> horizon_;
  Instant next_compaction_ = 0;
  Instant next_survey_ = 0;
  std::string compacted_;
  std::string last_seen_;
};

}  // namespace tilesaw
