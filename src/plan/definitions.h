#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "aggregate/operation.h"
#include "base/mark.h"
#include "read/reader.h"
#include "read/times.h"
#include "time/window.h"

namespace tilesaw {

// The definitions, with defaults filled in and names resolved. Nothing here has looked at the data.

// docs/online.md explains these.
struct OnlineSettings {
  Duration horizon = 48 * kHour;
  Duration settle = kHour;
  double max_shrink = 0.05;
  Duration lookback = 10 * kSecond;
  Duration max_future = kHour;
  std::optional<Duration> max_lag;
};

// Its texts are as written, with any ${VARIABLES}.
struct StreamDefinition {
  enum class Format : uint8_t { kJson, kAvro };

  Marked url;
  Format format = Format::kJson;
  Marked registry;
  std::vector<Named> properties;
  std::vector<Named> select;
};

// Where a source's `query` runs, through an ADBC driver. Its texts are as written, with any ${VARIABLES}.
struct WarehouseDefinition {
  Marked driver;
  std::vector<Named> options;  // Of the database, such as `uri`.
};

// When events became known. A backfill counts only those that had arrived by a spine row's time.
struct ArrivalDefinition {
  Marked column;
  Duration delay = 0;  // After each event's own time, if there is no column.
};

struct SourceDefinition {
  std::string name;
  Mark mark;
  // History is at most one of these three.
  Marked path;
  Marked query;
  std::shared_ptr<arrow::Table> table;

  std::optional<WarehouseDefinition> warehouse;  // Without one, a query is DuckDB's.

  Marked timestamp;
  TimeSettings time;
  Marked id;
  Marked sequence;
  std::optional<ArrivalDefinition> arrival;
  std::vector<Named> columns;  // Their types.
  std::optional<char> decimal_separator;
  OnlineSettings online;
  std::optional<StreamDefinition> stream;

  // Opens what stands in for the history: a store's log, or just the columns that a store remembers. It is given the
  // declared columns.
  std::function<std::unique_ptr<Reader>(const Schema&)> stand_in;

  bool has_history() const { return path || query || table; }
};

struct FeatureDefinition {
  std::string name;
  Mark mark;
  Operation operation;  // Its input type is not yet known.
  Marked input;         // Empty for a count of rows.
  Marked bucket;
  bool is_named = false;        // By the user.
  std::vector<Window> windows;  // One, or a series with the oldest first.
  bool is_series = false;
};

struct ViewDefinition {
  std::string name;
  Mark mark;
  size_t source = 0;
  std::vector<Marked> keys;
  std::vector<Named> select;
  Marked where;
  LeadingEdge edge;
  std::vector<FeatureDefinition> features;
  std::string text;  // YAML that stands alone, for a store to remember it by.

  bool is_batch_only() const { return edge.kind == LeadingEdge::Kind::kBatchOnly; }
};

// A view as one service uses it.
struct JoinDefinition {
  size_t view = 0;
  std::string alias;
  std::vector<Marked> spine_keys;  // For each of the view's keys.
  std::vector<size_t> features;
};

struct ServiceDefinition {
  std::string name;
  std::vector<JoinDefinition> joins;
  std::vector<Named> request;  // Their types.
  std::vector<Named> derived;
};

struct Definitions {
  static constexpr size_t kLargestFile = size_t{16} << 20;
  static constexpr size_t kMostWindows = 100'000;  // Counting each of a series.

  // These throw DefinitionError. Messages cite lines of `file` or, if it is empty, the names of the definitions.
  static Definitions parse(const std::string& yaml, const std::string& file, std::filesystem::path base);
  static Definitions load(const std::filesystem::path& file) { return parse(read(file), file, file.parent_path()); }
  static std::string read(const std::filesystem::path& file);

  // A view of one of these sources, from its `text`. Messages cite `place`.
  ViewDefinition parse_view(const std::string& name, const std::string& text, const std::string& place) const;

  size_t source_named(std::string_view name) const;
  // The service with this name. If it is empty, the only one, or else the one called default.
  const ServiceDefinition& service(std::string_view name) const;

  // All of a view, under its own names.
  JoinDefinition whole_view(size_t index) const;

  std::string output_name(const JoinDefinition& join, size_t feature) const {
    return join.alias + "__" + views[join.view].features[feature].name;
  }

  std::filesystem::path base;  // Where relative paths start.
  std::vector<SourceDefinition> sources;
  std::vector<ViewDefinition> views;
  std::vector<ServiceDefinition> services;
};

}  // namespace tilesaw
