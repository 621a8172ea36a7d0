description: Visits to the web shop, counted and sent every hour.
owner: marketing
files: landing/visits/*.jsonl
load: append
columns:
  counted_at: timestamp
  device: text
  visits: integer
key: [counted_at, device]
event_time: counted_at
# Optional: its owner is warned when it is late, but no table waits for it. `dq drill` shows the price of that.
arrives: {every: 1h, warn_after: 30m, error_after: never}
# With no `volume`, the band is learned from the feed's own history.
checks:
  - {name: never_negative, rule: visits >= 0, on_fail: quarantine}
  - {name: visits_plausible, plausible: {metric: avg(visits), within: 60%}, on_fail: block}
