"""How long a person waits for a result, with realistic latency and file sizes."""
