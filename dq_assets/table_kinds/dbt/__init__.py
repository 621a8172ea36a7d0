"""The tables of a dbt project: behind the gate, or watched while dbt runs elsewhere."""
