#pragma once

#include <deque>
#include <map>

#include "offline/key_filter.h"
#include "offline/progress.h"
#include "offline/shuffle.h"
#include "offline/watermarks.h"
#include "plan/events.h"

namespace tilesaw {

// A view's events, partitioned by key. Tiles may stand in for some of them.
class ViewHistory {
 public:
  struct Identity {
    Column id;
    Vector<Word> contents;
    Vector<Word> passed;  // `where`.
    Vector<Word> addresses;
  };
  // Each holds a key's events from its start on, up to any later event or tile.
  struct Tiles {
    Column key;
    Vector<Instant> starts;
    Column lanes;  // Parts, with one for each lane of the view's layout.
  };
  struct Partition {
    Column key;
    Vector<Instant> times;
    std::optional<Column> sequence;
    std::optional<Column> arrival;
    std::optional<Identity> identity;
    std::vector<Column> inputs;
    Tiles tiles;
  };

  static constexpr size_t kAllKeys = ~size_t{0};

  // Only the keys that `want` has been given need be kept; there are about `wanted_keys`. Events may have
  // `extra_words` as inputs after the view's own. If arrivals are replayed, all events must have them.
  ViewHistory(const View& view, size_t partitions, size_t wanted_keys, size_t extra_words = 0,
              Arrivals arrivals = Arrivals::kIgnored);

  const View& view() const { return view_; }
  const Shuffle& events() const { return events_; }
  size_t rows(size_t partition) const { return events_.rows(partition) + tiles_.rows(partition); }
  bool has_arrivals() const { return has_arrivals_; }
  bool has_tiles() const { return has_tiles_; }

  // These are thread-safe. All calls of `want` come first.
  void want(std::span<const uint64_t> key_hashes) { wanted_.add(key_hashes); }
  void add(const SourceRows& rows, Dataset::Position position) {
    add(ViewEvents(view_, rows), rows.batch.origin, position);
  }
  // If there are flags, it leaves out the events whose flag is not set.
  void add(ViewEvents events, const Origin& origin, Dataset::Position position, std::span<const Flag> flags = {});
  // The same for events that were made elsewhere. Only those with ids need `addresses`.
  void add(ViewEvents events, Column addresses, Dataset::Position position, std::span<const Flag> flags = {});
  // For partitions that go by something else than the key. The one after the last is for events to leave out.
  void add_to(std::span<const Row> partitions, ViewEvents events, const Origin& origin, Dataset::Position position);
  // `lanes` has a column of tiles for each lane.
  void add_tiles(const Column& keys, const Column& starts, std::span<const Column> lanes);

  // The address of an origin's first row, from which its others count up. Thread-safe.
  Word first_address(const Origin& origin);

  // Thread-safe once all have been added.
  Partition load(size_t partition) const;
  void release(size_t partition);

  // Reports two rows that have the one `id` given, and one key and time, but differ.
  [[noreturn]] void refuse_conflict(Column id, Word first_address, Word second_address) const;

  size_t filtered() const { return filtered_; }
  size_t null_keys() const { return null_keys_; }

 private:
  Column addresses(const ViewEvents& events, const Origin& origin);

  const View& view_;
  bool has_arrivals_;
  Shuffle events_;
  Shuffle tiles_;
  std::atomic<bool> has_tiles_ = false;
  KeyFilter wanted_;
  std::atomic<size_t> filtered_ = 0;
  std::atomic<size_t> null_keys_ = 0;
  std::mutex mutex_;
  std::deque<Origin> origins_;
};

inline Arrivals arrivals_of(const Source& source) {
  return source.definition.arrival ? Arrivals::kReplayed : Arrivals::kIgnored;
}

// Reads a source once for all of its views, with any arrivals. Returns the number of rows.
size_t read_history(const Source& source, std::span<ViewHistory* const> views, Watermarks* watermarks,
                    size_t batch_rows, Progress& progress);

}  // namespace tilesaw
