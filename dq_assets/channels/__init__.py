"""A module per kind of channel: its settings, and how a message is sent."""
