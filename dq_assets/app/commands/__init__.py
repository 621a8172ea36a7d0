"""Whole operations that change something: a table, the record, a project's files, or what someone is told."""
