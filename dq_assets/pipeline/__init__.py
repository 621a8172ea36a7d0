"""One table's way through a run: plan it, build it, check it, and only then publish it."""
