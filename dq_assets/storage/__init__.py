"""The warehouse's files: versions of tables, Delta commits and the archive."""
