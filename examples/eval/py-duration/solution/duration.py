import re

SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse(text: str) -> int:
    """Return the seconds in a duration."""
    found = re.fullmatch("".join(rf"(?:(\d+){unit})?" for unit in SECONDS), text)
    if not text or not found:
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count or 0) * size for count, size in zip(found.groups(), SECONDS.values()))
