"""All that a front end may call: `commands` change something, and `queries` change nothing."""
