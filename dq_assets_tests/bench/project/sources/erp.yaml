files: landing/erp/*.csv
key: [order_date, channel]
event_time: order_date
arrives: {by: "0 1 * * *"}
columns: {order_date: date, channel: text, net: "decimal(18,2)"}
