files: landing/orders/*

columns: {id: integer, ordered_at: timestamp, sku: text, units: integer, net: "decimal(9,2)", revision: integer}
key: [id]
latest_by: revision
event_time: ordered_at
deleted_when: units = 0
arrives: {by: "0 3 * * *"}
volume: {warn: 50%, by: [sku]}
checks:
  - {name: units_positive, rule: units > 0, on_fail: quarantine, tolerate: 50%}
  - {name: net_modest, rule: net < 1000}
  - {name: sku_exists, references: {columns: [sku], table: silver.products}, on_fail: report}
