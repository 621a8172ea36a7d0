"""Whole operations and the catalog: all that the command line and Dagster call."""
