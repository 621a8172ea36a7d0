"""A module for each value of `load:`. It says which deliveries count, and which of their rows are the table."""
