"""What changed, building it, and the gate."""
