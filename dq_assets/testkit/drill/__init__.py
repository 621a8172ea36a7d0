"""Plant faults in a copy of the latest night, and see what stops them."""
