"""The kinds of table whose rows are in a database. Each folder is one, and its name is its tables' layer."""
