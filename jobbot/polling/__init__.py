"""Everything that speaks to backends: the client, the poller and the copier."""
