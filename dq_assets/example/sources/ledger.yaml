description: Net sales as the accounts have them. Each file restates the days that refunds can still change.
owner: finance
files: landing/ledger/*.csv
columns:
  order_date: date
  channel: text
  net: decimal(18,2)
key: [order_date, channel]
event_time: order_date
arrives: {by: "0 1 * * *"}
