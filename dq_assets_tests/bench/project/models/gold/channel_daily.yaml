grain: {key: [order_date, channel], aggregates: silver.order_lines, conserve: [net, units]}
day: order_date
checks:
  - {name: agrees_with_erp, reconcile: {with: silver.erp, by: [order_date, channel], measure: net, tolerance: 0.5%, days: 7}}
  - {name: usual_price, plausible: {metric: sum(gross) / sum(units), by: [channel], within: 30%, weeks: 8}}
