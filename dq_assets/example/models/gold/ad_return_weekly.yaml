description: Net sales for each advertising dollar, in weeks that start on Monday.
owner: marketing
inputs: {ads: silver.ad_spend, sales: gold.channel_daily}
grain: {key: [week, channel], aggregates: silver.ad_spend, conserve: [spend]}
columns:
  week: date
  channel: text
  spend: decimal(18,2)
  net: decimal(18,2)
  net_per_dollar: float
