#pragma once

#include "job/aggregation.h"
#include "job/event_format.h"
#include "job/fixed_topic.h"
#include "job/watermarks.h"

namespace tilesaw::tilesql {

// A record that is right has shown that an inferred type is too narrow.
class NarrowType : public std::runtime_error {
 public:
  NarrowType(Field wider, const std::string& message) : std::runtime_error(message), wider(std::move(wider)) {}

  Field wider;
};

// Gives a topic's records to an aggregation. Thread-safe.
class Feeder {
 public:
  using Records = std::span<const kafka::Record>;

  // Records that are ready to be added. It points into them.
  struct Prepared {
    struct Part {
      Vector<Row> records;  // For each of its batch's rows.
      Batch batch;
      Intake::Taken taken;
    };

    std::vector<Part> parts;
    PartitionWatermarks watermarks;
    std::vector<DeadLetter> letters;
    JobTally tally;
  };

  // These outlive it.
  Feeder(const JobOptions& options, const Query& query, const FixedTopic& topic);

  // What an aggregation of these records is to be bound to.
  Schema infer_columns(Records sample) const;
  std::optional<TileType> infer_tile_type(Records sample) const;

  // Changes nothing. Throws NarrowType, or DataError for a tile that is wrong.
  Prepared prepare(Records records, const Aggregation& aggregation) const;
  // Tiles must be added in order.
  void add(Records records, Prepared& prepared, Aggregation& aggregation) const;

 private:
  void prepare_tiles(Records records, const Aggregation& aggregation, Prepared& prepared) const;
  RecordKinds prepare_events(Records records, std::span<const Row> chosen, const Aggregation& aggregation,
                             Prepared& prepared) const;
  void prepare_part(Records records, std::span<const Row> chosen, const Batch& batch, const Intake& intake,
                    Prepared& prepared) const;
  bool can_read(Bytes value, const Schema& columns, const Aggregation& aggregation) const;
  void refuse_narrow_types(const kafka::Record& record, const Aggregation& aggregation) const;
  Prepared::Part decode_tiles(Records records) const;
  // Runs `action`, and names the record of any row that it finds wrong.
  auto blame(Records records, const Prepared::Part& part, auto action) const;
  std::string locate(const kafka::Record& record) const;

  const JobOptions& options_;
  const Query& query_;
  const FixedTopic& topic_;
  std::unique_ptr<EventFormat> format_;
};

}  // namespace tilesaw::tilesql
