#pragma once

#include <deque>

#include "online/answer.h"
#include "online/event_log.h"
#include "online/manifest.h"
#include "online/notices.h"
#include "online/recent_times.h"
#include "online/view_head.h"

namespace tilesaw {

// A view's share of a generation, and of the stream.
struct OnlineView {
  // `source` is null if the generation has nothing of it.
  OnlineView(const View& view, const Manifest& manifest, const Manifest::Source* source,
             std::optional<Duration> lookback);

  bool is_batch_only() const { return layout.view.definition.is_batch_only(); }
  // Where the generation has these tiles or values, as a track and a column.
  std::optional<Layout::Place> locate(Fingerprint fingerprint) const;

  // Marks the features that depend on this column of the source.
  static constexpr size_t kEveryColumn = ~size_t{0};
  void spoil(const std::string& cause, size_t column);

  Layout layout;
  std::optional<size_t> table;  // None if it is not compacted.
  std::vector<Instant> edges;   // Those with finished values.
  absl::flat_hash_map<Fingerprint, Layout::Place> stored;

  ViewHead head;
  std::optional<ViewHead::KeyHashes> wanted;  // If set, the head has only these keys.
  std::optional<KeySet> changed;              // If set, it collects the keys that get events.
  // For each feature, why the head lacks some of its events, if it does. Empty while none does.
  std::vector<std::string> faults;
  bool is_spoilt = false;  // All do.
};

// A source's views, kept up with its log.
class OnlineSource {
 public:
  // The plan, the store and the manifest outlive it. `keeps_events` makes every time readable, at a cost in memory.
  OnlineSource(Plan& plan, size_t index, const Store& store, const Manifest& manifest, bool keeps_events);

  const Source& source() const { return source_; }
  std::span<const View* const> plans() const { return plans_; }
  // For each view, the source's columns that its keys come from.
  std::span<const std::set<size_t>> key_columns() const { return key_columns_; }
  OnlineView& view(const View& plan) { return views_[std::ranges::find(plans_, &plan) - plans_.begin()]; }

  // Its defaults stand for a source that is not compacted.
  const Manifest::Source& compaction() const { return compaction_; }
  // Whether the log holds all of its events, so that it can be read without a compaction.
  bool is_all_in_log() const { return is_all_in_log_; }
  // Events before this are deferred.
  Instant first_streamed() const { return compaction_.log_is_history() ? kDistantPast : compaction_.cutoff; }

  // The latest loss that no compaction has made up for.
  const std::optional<Loss>& loss() const { return loss_; }
  // The newest event up to `time`, short of any backlog.
  std::optional<Instant> caught_up(Instant time) const;
  // The heads have the events before this, and none after.
  LogMark applied() const { return applied_; }
  const RecentTimes& times() const { return times_; }
  size_t events_followed() const { return events_followed_; }

  // Adds what the log has gained. Each change to the heads or the times is made within `exclusively`. Returns false
  // if a newer compaction has trimmed entries that were still needed, or the store has lost some that were added.
  // For one thread at a time.
  using Exclusively = std::function<void(const std::function<void()>&)>;
  bool follow(const Exclusively& exclusively);

 private:
  OnlineSource(Plan& plan, size_t index, const Store& store, const Manifest& manifest,
               const Manifest::Source* compacted, std::optional<Duration> lookback);

  void add(LogSlice slice, LogPosition position, Instant from, const Exclusively& exclusively);

  const Source& source_;
  const Store& store_;
  std::vector<const View*> plans_;
  std::vector<std::set<size_t>> key_columns_;
  Manifest::Source compaction_;
  bool is_all_in_log_ = false;
  std::deque<OnlineView> views_;
  RecentTimes times_;
  LogCursor cursor_;
  std::optional<LogPosition> next_;  // None if nothing can be read, so there is no use in following.
  LogMark applied_;
  uint64_t stamp_ = 0;  // Of the last entry that was added.
  std::optional<Loss> loss_;
  Instant backlog_ = kDistantFuture;
  std::atomic<size_t> events_followed_ = 0;
};

}  // namespace tilesaw
