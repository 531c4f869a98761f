from shop import pricing


def label(name: str, net: float) -> str:
    return f"{name}: {pricing.gross_price(net):.2f}"
