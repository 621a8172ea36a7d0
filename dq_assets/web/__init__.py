"""The console: a small server-rendered app over the same record that the `dq` command reads."""
