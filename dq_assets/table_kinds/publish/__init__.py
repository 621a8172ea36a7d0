"""A schema in a database, to which dq copies the tables that it serves."""
