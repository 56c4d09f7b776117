#pragma once

#include <string>
#include <vector>

#include "time/window.h"

namespace tilesaw {

using JsonText = std::string;

// How one feature came by its value, for one key and time. It stands alone. docs/explain.md describes its parts.
struct Explanation {
  struct Value {
    JsonText json = "null";
    std::string unavailable;  // The reason, if it is.
  };
  struct Input {
    std::string name;
    JsonText value;
  };
  struct Sql {
    std::string name;
    std::string text;
  };
  // From `start` up to `end`, as the engine's bounds are, whichever side the window closes.
  struct Span {
    // The two ends as the window's definition has them. There is no start for a lifetime.
    std::pair<std::optional<Instant>, Instant> ends(Closed closed) const {
      const Duration shift = closed == Closed::kRight ? 1 : 0;
      return {start > kDistantPast ? std::optional(start - shift) : std::nullopt, end - shift};
    }

    Instant start;
    Instant end;
  };
  struct Tile {
    bool is_compacted;
    Span span;
    Value value;
  };
  struct Event {
    Instant time;
    JsonText value;   // Empty for a count of rows.
    JsonText bucket;  // Empty without buckets.
    std::optional<Instant> arrival;
    bool had_arrived = true;
  };
  struct Contents {
    Window window;
    Span span;
    JsonText value = "null";
    std::vector<Tile> tiles;  // The oldest ones.
    size_t more_tiles = 0;
    std::vector<Event> events;  // The newest ones, oldest first.
    size_t more_events = 0;
    size_t not_arrived = 0;  // Listed or not.
  };
  struct Edge {
    LeadingEdge::Kind kind;
    Instant time;
    std::string reason;
  };
  // Of the source, in the store.
  struct Stored {
    std::optional<Instant> compacted_at;
    std::optional<Instant> cutoff;
    std::optional<Instant> horizon;
    std::optional<Instant> caught_up;
    std::vector<Instant> edges;  // Those that a batch-only view has values for.
  };
  struct Aggregation {
    std::string view;
    std::string source;
    std::vector<Input> key;
    std::string operation;
    std::string input_column;
    std::string bucket_column;
    std::vector<Sql> select;  // What those two use of it.
    std::string where;
    Edge edge;
    std::optional<Stored> stored;
    std::vector<Contents> windows;
    bool is_series = false;
  };
  struct Feature {
    std::string name;
    std::string type;
    Value value;
    std::string sql;  // It is derived, or else it has an aggregation.
    std::optional<Aggregation> aggregation;
  };

  std::string service;
  Instant at = 0;
  std::vector<Input> inputs;  // Those that the value depends on.
  bool is_from_history = false;
  std::string why_history;        // Empty if it was asked for.
  std::vector<Feature> features;  // The one in question, and then all that it is derived from.
};

}  // namespace tilesaw
