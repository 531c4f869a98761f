"""Reads the high score file."""


def load(text: str) -> dict[str, int]:
    """Return each player's points."""
    scores = {}
    for line in text.splitlines():
        points, name = line.split("\t", 1)
        scores[name] = int(points)
    return scores
