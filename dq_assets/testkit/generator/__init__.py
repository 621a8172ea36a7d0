"""Make up inputs for a model: all that the contracts and checks upstream allow, and nothing else."""
