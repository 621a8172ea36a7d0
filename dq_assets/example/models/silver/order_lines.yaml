description: Each order line, with its category and what it earned.
owner: sales-systems
grain: {key: [line_id], keeps: silver.orders, conserve: [gross, units]}
day: order_date
lookups: {silver.products: [sku]}
checks:
  - {name: sku_is_listed, references: {columns: [sku], table: silver.products}}
