"""The HTTP server and its routes: `api` for scripts, `hooks` for webhooks, and `health`."""
