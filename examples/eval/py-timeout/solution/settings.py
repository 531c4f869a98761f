"""Defaults for the HTTP client."""

RETRIES = 3
TIMEOUT_SECONDS = 60
USER_AGENT = "fetcher/1.0"
