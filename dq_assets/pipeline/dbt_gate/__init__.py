"""Put the gate around a dbt project, or watch one that runs elsewhere."""
