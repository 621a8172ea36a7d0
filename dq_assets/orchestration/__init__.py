"""The project as Dagster assets, jobs, sensors and a schedule."""
