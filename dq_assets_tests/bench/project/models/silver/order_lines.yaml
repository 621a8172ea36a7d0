grain: {key: [order_line_id], keeps: silver.orders, conserve: [gross, units]}
day: order_date
lookups: {silver.products: [sku]}
checks:
  - {name: product_exists, references: {columns: [sku], table: silver.products}}
  - {name: net_is_derived, rule: net = gross - discount - refund}
  - {name: categorised, not_null: [category]}
