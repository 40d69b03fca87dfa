"""Event logs: rows of (item, group, time) to one sequence for each group."""
