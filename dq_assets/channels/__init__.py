"""Ways to reach people: a module for each, with its settings and its sending."""
