SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse(text: str) -> int:
    """Return the seconds in a duration."""
    return int(text[:-1]) * SECONDS[text[-1]]
