"""A module per command, named for it, with a function `command`. Each imports what it needs when it is called."""
