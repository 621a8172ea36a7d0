"""A team's own dbt project: what is in it, running it, and where it builds before dq has checked."""
