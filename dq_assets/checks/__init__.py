"""What a check is, how a table's checks are run, and in `kinds/` each kind."""
