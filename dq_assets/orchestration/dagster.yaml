# Settings of a Dagster instance that runs dq-assets. `dq dev` starts from a copy of this file.

telemetry:
  enabled: false
nux:
  enabled: false

# A project has one writer, so a second run that builds would only wait for its lock.
concurrency:
  runs:
    max_concurrent_runs: 4
    tag_concurrency_limits:
      - {key: dq/writer, limit: 1}

# Without this, a run that was killed would keep its place in the queue for good.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  start_timeout_seconds: 180
  cancel_timeout_seconds: 180
  max_runtime_seconds: 21600

# A slow channel must not keep the landing sensor waiting.
sensors:
  use_threads: true
  num_workers: 3

retention:
  sensor:
    purge_after_days:
      skipped: 7
