"""One adapter per backend. Adapters build requests and read replies, and do no I/O."""
