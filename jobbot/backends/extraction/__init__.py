"""Finds the results, the error and the progress in a worker's free-form JSON."""
