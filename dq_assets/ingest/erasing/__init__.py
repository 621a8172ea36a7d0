"""Take erased rows out of a delivery: `matching` says which they are, and `rewriting` writes the rest."""
