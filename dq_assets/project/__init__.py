"""A project's files, as a validated and frozen Project."""
