#pragma once

#include "plan/fingerprint.h"
#include "store/store.h"

namespace tilesaw {

// What a generation holds, and for which times. docs/formats.md describes its bytes.
struct Manifest {
  static constexpr uint32_t kFormatVersion = 3;
  static constexpr LogPosition kNoSeam = ~LogPosition{0};

  struct Source {
    std::string name;
    Fingerprint fingerprint = 0;
    std::string path;
    std::string resolved_path;
    std::string schema;  // As Arrow encodes it.

    Instant cutoff = kDistantPast;
    Instant horizon = kDistantFuture;  // The last time that may be read.
    Instant watermark = kDistantPast;  // The newest event before the cutoff, if there is one.
    int64_t events = -1;               // How many history had before the cutoff, if that is known.
    // The stream supplies the events from the cutoff on and, if the log is the history, all from the seam on.
    LogPosition seam = kNoSeam;
    LogPosition replay_from = 0;
    Instant trimmed_before = kDistantPast;  // Just past the newest event that has left the log.

    bool log_is_history() const { return seam != kNoSeam; }
  };

  struct Table {
    std::string view;
    Fingerprint fingerprint = 0;
    // Of each track's columns. A batch-only view has one list, of its features.
    std::vector<std::vector<Fingerprint>> columns;
    std::vector<Instant> edges;  // Those that a batch-only view has values for.
    std::string definition;      // The view's text, so that it can be compacted until it is retired.
  };

  // No bytes give an empty one. Throws StoreError.
  static Manifest from_bytes(Bytes bytes);
  std::string to_bytes() const;

  static Source describe(const Definitions& definitions, size_t source);
  const Source* source_named(std::string_view name) const;
  // Null unless the source was compacted, and has the same events under these definitions.
  const Source* find(const Definitions& definitions, size_t source) const;

  Instant compacted_at = 0;
  std::vector<Source> sources;
  std::vector<Table> tables;
};

}  // namespace tilesaw
