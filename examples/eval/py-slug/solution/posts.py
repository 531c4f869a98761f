from slugs import slugify


def post_url(year: int, title: str) -> str:
    return f"/{year}/{slugify(title)}"
