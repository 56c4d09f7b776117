# What was known about a flight's airport, route and aircraft when it was due to leave.
# A departure delay is known once the flight has left, so that is the event's time.
sources:
  departures: {path: departures.parquet, timestamp: left_at}
views:
  airport:
    source: departures
    keys: [origin]
    aggregations:
      - {operation: count, windows: [1h, 1d]}
      - {input_column: dep_delay, operation: average, windows: [1h, 1d, 7d]}
      - {input_column: dep_delay, operation: approx_quantile, quantile: 0.9, name: delay_p90, windows: [1d]}
  route:
    source: departures
    keys: [carrier, origin, dest]
    aggregations:
      - {input_column: dep_delay, operation: average, windows: [7d, 30d]}
      - {input_column: dep_delay, operation: stddev_pop, windows: [30d]}
  aircraft:
    source: departures
    keys: [tailnum]
    aggregations:
      - {input_column: dep_delay, operation: last_k, k: 3, name: last_delays, windows: [7d]}
      - {input_column: dep_delay, operation: max, windows: [1d]}
      - {input_column: dest, operation: unique_count, windows: [30d]}
