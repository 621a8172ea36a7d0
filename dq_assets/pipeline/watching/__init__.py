"""Measure a table in its database, and judge it."""
