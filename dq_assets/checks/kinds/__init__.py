"""A module or a folder for each kind of check: its settings, what it measures, and its verdict."""
