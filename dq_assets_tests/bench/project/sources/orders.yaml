description: Order lines. A refund comes later, as a new version of its line.
files: landing/orders/*.parquet
key: [order_line_id]
latest_by: updated_at
event_time: ordered_at
arrives: {by: "0 3 * * *"}
volume: {by: [channel], warn: 12%, block: 30%}
columns:
  {order_line_id: text, order_id: integer, ordered_at: timestamp, channel: text, sku: text, units: integer,
   gross: "decimal(12,2)", discount: "decimal(12,2)", refund: "decimal(12,2)", updated_at: timestamp}
checks:
  - {name: complete, not_null: [sku, gross]}
  - {name: channel_listed, accepted: {column: channel, values: [app, market, store, web, wholesale]}}
