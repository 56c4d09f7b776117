sources:
  payments: {path: payments.csv, timestamp: ts}
views:
  spend:
    source: payments
    keys: [user_id]
    where: status = 'ok'
    aggregations:
      - {input_column: amount, operation: average, windows: [7d]}
      - {operation: count, windows: [7d]}
