"""Reads the high score file."""


def load(text: str) -> dict[str, int]:
    """Return each player's points."""
    scores = {}
    for line in text.splitlines():
        name, points = line.split(",")
        scores[name] = int(points)
    return scores
