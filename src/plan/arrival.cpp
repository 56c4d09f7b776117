#include "plan/arrival.h"

#include "base/names.h"

namespace tilesaw {

Vector<Instant> read_arrivals(const Source& source, const SourceRows& rows) {
  const ArrivalDefinition& arrival = source.definition.arrival.value();
  if (arrival.column && !source.arrival) {
    arrival.column.mark.fail("in {}, {}", source.subject(),
                             unknown_name("column", arrival.column.text, names_of(source.data.schema())));
  }
  const auto read = [&] { return source.time_reader.read(rows.batch.columns[*source.arrival]); };
  Vector<Instant> arrivals = source.arrival ? rows.batch.origin.blame(arrival.column.text, read) : rows.times;
  std::ranges::transform(arrivals, rows.times, arrivals.begin(),
                         [&](Instant arrived, Instant time) { return std::max(arrived, time + arrival.delay); });
  return arrivals;
}

bool tells_arrival(const Source& source, size_t column) {
  if (!source.arrival || column == source.time) return false;
  return column == source.arrival ||
         same_name(source.data.schema()[column].name, source.definition.arrival.value().column.text);
}

}  // namespace tilesaw
