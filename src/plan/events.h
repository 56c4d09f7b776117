#pragma once

#include "plan/plan.h"

namespace tilesaw {

// A batch of a source's rows, as the engine's columns.
struct SourceRows {
  // `batch` has a column for each of the source's, or null for one that no view needs.
  SourceRows(const Source& source, const Batch& batch);
  // For rows whose times are known, and whose ids are of no interest.
  SourceRows(const Source& source, const Batch& batch, Vector<Instant> times);

  const Batch& batch;
  Vector<Instant> times;
  std::optional<Column> sequence;
  std::optional<Column> id;
  Vector<Word> contents;                    // A hash of each whole row, if there are ids.
  std::optional<Vector<Instant>> arrivals;  // If they are replayed.
};

// The source's columns that these views need.
std::vector<size_t> needed_columns(const Source& source, std::span<const View* const> views);

enum class Arrivals : uint8_t { kIgnored, kReplayed };

// Reads those columns, and calls `consume` from several threads. Only a source with an `arrival` has any to replay.
void scan_source(const Source& source, std::span<const View* const> views, size_t batch_rows,
                 const std::function<void(const SourceRows&, Dataset::Position)>& consume,
                 Arrivals arrivals = Arrivals::kIgnored);

// What a view makes of those rows. The columns are alike in length.
struct ViewEvents {
  ViewEvents() = default;
  ViewEvents(const View& view, const SourceRows& rows);

  Column key;  // May have nulls, which are to be skipped.
  Column time;
  std::optional<Column> sequence;
  std::optional<Column> arrival;
  std::vector<Column> inputs;

  // If the source has ids, the rows that fail `where` stay, so that a conflict with one is still found.
  struct Identity {
    Column id;
    Column contents;
    Column passed;
  };
  std::optional<Identity> identity;

  size_t filtered = 0;
};

}  // namespace tilesaw
