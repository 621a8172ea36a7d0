"""The words that every other package shares: names, results, SQL text and time. No input or output."""
