// tilesaw for C++17 and later: training sets from files, and an online store in the calling process.
//
// Nothing here throws. Every method may be called from any thread. Times are ISO 8601, and durations are spelt as in
// the definitions, such as 48h. An option that is zero or empty has the default that it has on the command line.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace tilesaw {
inline namespace v0 {

struct [[nodiscard]] Status {
  enum class Code : uint8_t {
    kOk,
    kWrongDefinitions,  // Or wrong options.
    kWrongData,         // Or data that cannot be read or written.
    kOutage,            // A store or another service cannot be used just now. The call may be tried again.
    kUnavailable,       // From `get`: some features are, and the others have their values.
    kInternal,          // Memory ran out, or tilesaw has a fault.
  };

  bool ok() const { return code == Code::kOk; }

  Code code = Code::kOk;
  std::string message;
};

struct JobOptions {
  size_t threads = 0;
  size_t memory_limit = 0;  // In bytes.
  std::string spill_dir;
  std::string cache;  // A folder of tiles and features to reuse.
};

struct BackfillOptions : JobOptions {
  std::string service;  // Needed if there are several.
  std::string store;    // Whose log has the events of any source without history.
  // Of the spine's time column, where it differs from the sources'.
  std::string spine_timestamp;
  std::string spine_unit;
  std::string spine_timezone;
  std::string spine_format;
};

struct CompactionOptions : JobOptions {
  std::string cutoff;  // Where history ends and the stream begins.
  std::string horizon;
  bool force = false;  // Accepts a history that lacks events which were ingested.
};

struct IngestOptions {
  std::string idempotency_key;  // Makes it safe to repeat the call.
};

struct IngestCounts {
  size_t accepted = 0;
  size_t duplicates = 0;
  size_t deferred = 0;  // From before the cutoff. They count once history has them.
};

struct ReadOptions {
  std::string service;
  std::string at;            // Default: now.
  std::string leading_edge;  // wall_clock or latest_event_time.
};

struct FeatureValue {
  // Any other type, such as a list, a map or a time.
  struct Json {
    std::string text;
  };

  std::string name;
  std::variant<std::monostate, bool, int64_t, double, std::string, Json> value;  // The first is null.
  std::string why_unavailable;                                                   // Empty unless it is.
};

// Other processes, such as `tilesaw serve`, may share the store.
class OnlineStore {
 public:
  virtual ~OnlineStore() = default;

  // Builds the tiles from history and swaps them in. If it fails, the store is as it was.
  virtual Status compact(const CompactionOptions& options) noexcept = 0;

  // Stores all of the events durably, or none. They are JSON: an object, an array of them, or one on each line.
  // `counts` may be null.
  virtual Status ingest(const IngestOptions& options, std::string_view source, std::string_view events,
                        IngestCounts* counts) noexcept = 0;

  // Reads a service's features, in its order. `inputs` has the keys and request inputs as JSON: {"user_id": 42}.
  virtual Status get(const ReadOptions& options, std::string_view inputs,
                     std::vector<FeatureValue>* features) noexcept = 0;
};

// A file of definitions.
class Features {
 public:
  static Status load(const std::string& path, std::unique_ptr<Features>* features) noexcept;

  virtual ~Features() = default;

  // Writes the spine's rows with their features. Formats go by extension. `out` appears whole or not at all.
  virtual Status backfill(const BackfillOptions& options, const std::string& spine,
                          const std::string& out) const noexcept = 0;

  // `address` is a folder, or a redis:// or dynamodb:// URL. A store is made there if need be, and may outlive this.
  virtual Status open(const std::string& address, std::unique_ptr<OnlineStore>* store) const noexcept = 0;
};

// A program that has used s3:// or dynamodb:// must call this before it exits, and uses neither afterwards.
void shut_down() noexcept;

}  // namespace v0
}  // namespace tilesaw
#pragma GCC visibility pop
