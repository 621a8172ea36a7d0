"""Someone else's table, which dq measures where it is and cannot hold."""
