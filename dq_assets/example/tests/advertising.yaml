- name: a week ends on Sunday, and a day with no sales still costs
  model: gold.ad_return_weekly
  given:
    silver.ad_spend:
      - {spent_on: 2025-06-07, channel: web, spend: 10}
      - {spent_on: 2025-06-08, channel: web, spend: 10}
      - {spent_on: 2025-06-09, channel: web, spend: 5}
    gold.channel_daily:
      - {order_date: 2025-06-08, channel: web, lines: 1, units: 1, gross: 90, refund: 0, net: 90}
  expect:
    - {week: 2025-06-02, spend: 20, net: 90, net_per_dollar: 4.5}
    - {week: 2025-06-09, spend: 5, net: 0, net_per_dollar: 0}
