"""What the background loops are built from: tasks, rate limits and metrics."""
