description: What was spent on advertising each day. The agency sends a week at a time, on Mondays.
owner: marketing
files: landing/ad_spend/*.csv
load: append
columns:
  spent_on: date
  channel: text
  spend: decimal(12,2)
key: [spent_on, channel]
event_time: spent_on
arrives: {by: "0 3 * * mon", warn_after: 1h, error_after: 1d}
volume: {warn: 15%, block: 30%, by: [channel], min_rows: 1}
checks:
  - {name: spend_is_known, rule: spend >= 0}
  - {name: spend_plausible, plausible: {metric: avg(spend), within: 60%}, on_fail: block}
