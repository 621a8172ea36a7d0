"""The commands, in groups. Each imports its own heavy code when it is called, so that no other pays for that."""
