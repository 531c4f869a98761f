"""Reads .env files."""


def load(text: str) -> dict[str, str]:
    """Return the settings in text, which has a KEY=value on each line."""
    settings = {}
    for line in text.splitlines():
        key, value = line.split("=")
        settings[key.strip()] = value.strip()
    return settings
