"""Pictures, contact sheets and bundles: bytes in, bytes out, and safe in worker threads."""
