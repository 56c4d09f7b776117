#pragma once

#include "base/random.h"
#include "base/ticker.h"
#include "online/engine.h"
#include "skew/served.h"

namespace tilesaw {

// Samples requests, and writes their vectors to Parquet on a thread of its own. Thread-safe.
class ServingLog {
 public:
  // Without a share it takes every request until it has had about this many vectors, and then this many a second.
  static constexpr double kBurst = 10'000;
  static constexpr double kVectorsPerSecond = 100;
  // Requests are dropped while this many values wait to be written.
  static constexpr size_t kMostWaitingValues = 4'000'000;

  // Throws DataError if the folder cannot be made.
  ServingLog(Location folder, std::optional<double> share);
  // Writes what is waiting.
  ~ServingLog();
  ServingLog(const ServingLog&) = delete;
  ServingLog& operator=(const ServingLog&) = delete;

  // Costs a request one copy of its answer, if that.
  void offer(const Engine::Reply& reply, std::optional<LeadingEdge::Kind> edge);

  struct Sample {
    Engine::Reply reply;
    Instant served_at;
    std::optional<LeadingEdge::Kind> edge;
  };

 private:
  // A file that is written again as it grows, so that a quiet server's vectors show at once and still make few files.
  struct OpenFile {
    Location location;
    std::weak_ptr<Epoch> epoch;
    Instant opened_at = 0;
    served::Vectors vectors;
    Instant written_at = 0;  // If the file differs in this, somebody has deleted rows that must not come back.
  };

  bool takes(const Answer& answer);
  void flush();
  void append(std::span<Sample> samples);

  Location folder_;
  std::optional<double> share_;

  std::mutex mutex_;
  std::mt19937_64 random_{random_number()};
  double allowance_ = 2 * kBurst;
  std::vector<Sample> waiting_;
  size_t waiting_values_ = 0;
  size_t dropped_ = 0;

  Instant flushed_at_ = wall_clock();
  std::map<std::string, OpenFile> files_;  // By service.
  std::optional<Ticker> writer_;
};

}  // namespace tilesaw
