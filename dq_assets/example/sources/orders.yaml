description: Order lines from every channel. A refund sends the line again, up to three days later.
owner: sales-systems
files: landing/orders/*.csv
columns:
  line_id: text
  ordered_at: timestamp
  channel: text
  sku: text
  units: integer
  gross: {type: "decimal(12,2)", description: Before discounts and refunds.}
  discount: decimal(12,2)
  refund: decimal(12,2)
  updated_at: timestamp
key: [line_id]
latest_by: updated_at
event_time: ordered_at
arrives: {by: "0 3 * * *", warn_after: 15m, error_after: 3h}
volume: {warn: 15%, block: 30%, by: [channel]}
checks:
  - {name: filled_in, not_null: [sku, gross, discount, refund]}
  - {name: known_channel, accepted: {column: channel, values: [web, store, marketplace]}}
  - {name: units_positive, rule: units > 0, on_fail: quarantine}
  # Here, and not on a gold table, so that amounts in cents reach none of them.
  - name: price_plausible
    plausible: {metric: sum(gross) / sum(units), by: [channel], within: 30%}
    on_fail: block
