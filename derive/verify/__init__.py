"""Claims, verdicts and repairs."""
