import re


def slugify(text: str) -> str:
    """Return text as a part of a URL."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def post_url(year: int, title: str) -> str:
    return f"/{year}/{slugify(title)}"
