"""A module per kind of check: its settings, what it measures, and its verdict."""
