"""Defaults for the HTTP client."""

RETRIES = 3
TIMEOUT_SECONDS = 30
USER_AGENT = "fetcher/1.0"
