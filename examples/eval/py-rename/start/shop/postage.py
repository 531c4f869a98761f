def calc(grams: int) -> float:
    """Return the postage, which is not taxed."""
    return 3.0 if grams < 500 else 7.0
