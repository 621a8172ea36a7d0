"""What a change to the project does to its tables."""
