# Is this card payment fraud? Stolen cards are tried in bursts, and some terminals report late.
sources:
  payments:
    path: history/*.parquet
    timestamp: ts
    id: payment_id          # Terminals send some payments twice.
    arrival: received_at    # Train on what had been received, and no more.
views:
  card:
    source: payments
    keys: [card_id]
    aggregations:
      - {operation: count, windows: [{length: 10m, kind: sliding}, 1d]}
      - {input_column: amount, operation: average, windows: [30d]}
      - {input_column: amount, operation: max, windows: [1d]}
      - {input_column: merchant, operation: last_distinct_k, k: 3, name: recent_merchants, windows: [7d]}
  merchant:
    source: payments
    keys: [merchant]
    select: {is_declined: status = 'declined'}
    aggregations:
      - {input_column: is_declined, operation: average, name: declined_share, windows: [1h, 7d]}
      - {input_column: card_id, operation: approx_count_distinct, name: cards, windows: [1d]}
services:
  fraud:
    views: [card, merchant]
    request: {amount: double}
    derived: {unusual: amount / card__amount_average_30d}
