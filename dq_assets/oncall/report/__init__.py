"""The daily report: its facts, as a message and as a page."""
