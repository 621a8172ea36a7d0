"""Find deliveries and read them against the contract."""
