from posts import slugify


def tag_url(name: str) -> str:
    return f"/tags/{slugify(name)}"


def tag_links(names: list[str]) -> dict[str, str]:
    return {name: tag_url(name) for name in names}
