#pragma once

#include "aggregate/tile_bytes.h"
#include "time/instant.h"

namespace tilesaw {

// The entry's arrival follows, if it has one, and then Arrow's messages for the schema and the rows. Their first column
// has the events' times, which the source's own column may be too coarse for, and the name of that column.
struct EntryHeader {
  uint32_t schema_size : 31;
  uint32_t has_arrival : 1;
  uint32_t source_columns : 31;
  uint32_t is_streamed : 1;
};

// A log's entry, taken apart. It points into the bytes.
struct EntryParts {
  explicit EntryParts(Bytes entry) {
    TileReader in(entry);
    header = in.read<EntryHeader>();
    if (header.has_arrival) arrival = in.read<Instant>();
    const size_t schema_start = entry.size() - in.bytes_left();
    schema = entry.substr(schema_start, header.schema_size);
    rows_start = schema_start + schema.size();
  }

  EntryHeader header{};
  Instant arrival = kDistantPast;
  Bytes schema;
  size_t rows_start = 0;
};

}  // namespace tilesaw
