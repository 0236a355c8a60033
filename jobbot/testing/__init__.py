"""Stand-ins for Slack and the backends, as loopback servers, for the tests and the demo."""
