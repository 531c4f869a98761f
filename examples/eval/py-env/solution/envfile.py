"""Reads .env files."""


def load(text: str) -> dict[str, str]:
    """Return the settings in text, which has a KEY=value on each line."""
    settings = {}
    for line in text.splitlines():
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        key, value = line.split("=", 1)
        settings[key.strip()] = value.strip()
    return settings
