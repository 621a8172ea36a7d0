"""What dq remembers: deliveries, versions, results, decisions, incidents and the outbox."""
