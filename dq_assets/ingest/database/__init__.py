"""Sources that are read from a database. Each pull is a delivery of the rows that no earlier pull brought."""
