- name: a refund and a discount both lower net
  model: silver.order_lines
  given:
    silver.orders:
      - {line_id: A, ordered_at: "2025-06-02 10:00", _day: 2025-06-02, channel: web, sku: KIT-01, units: 2, gross: 64, discount: 4, refund: 30}
    silver.products:
      - {sku: KIT-01, category: kitchen}
  expect:
    - {line_id: A, category: kitchen, net: 30}

- name: a line posts only to the accounts that it touches
  model: gold.postings
  given:
    silver.order_lines:
      - {line_id: A, order_date: 2025-06-02, gross: 40, discount: 4, refund: 0}
  expect:
    - {account: sales, amount: 40}
    - {account: discounts, amount: -4}

- name: channels are added up apart
  model: gold.channel_daily
  given:
    silver.order_lines:
      - {order_date: 2025-06-02, channel: web, units: 1, gross: 10, refund: 0, net: 10}
      - {order_date: 2025-06-02, channel: web, units: 2, gross: 20, refund: 20, net: 0}
      - {order_date: 2025-06-02, channel: store, units: 1, gross: 5, refund: 0, net: 5}
  expect:
    - {channel: web, lines: 2, net: 10}
    - {channel: store, lines: 1, net: 5}
