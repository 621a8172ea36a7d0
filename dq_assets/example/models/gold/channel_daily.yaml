description: Sales by day and channel. A late refund changes the day of its order.
owner: finance
grain: {key: [order_date, channel], aggregates: silver.order_lines, conserve: [net, units]}
day: order_date
checks:
  - name: ties_to_ledger
    reconcile: {with: silver.ledger, by: [order_date, channel], measure: net, tolerance: 0.5%, days: 7}
  - name: channel_mix
    share: {metric: sum(gross), by: [channel], max_move: 30}
  - name: few_refunds
    sql: select * from gold.channel_daily where refund > gross / 3
    on_fail: warn
