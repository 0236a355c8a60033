"""Simulated jobs, polled by the product's own pacing and by its rivals."""
