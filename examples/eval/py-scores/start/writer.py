"""Writes the high score file."""


def dump(scores: dict[str, int]) -> str:
    """Return the file's text, with the best player first."""
    text = ""
    for name in sorted(scores, key=scores.get, reverse=True):
        text += f"{name},{scores[name]}\n"
    return text
