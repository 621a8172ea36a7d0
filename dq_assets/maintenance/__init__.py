"""Upkeep of a warehouse, apart from building its tables: retention, moving, renaming and scrubbing."""
