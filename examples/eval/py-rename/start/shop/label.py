from shop import pricing


def label(name: str, net: float) -> str:
    return f"{name}: {pricing.calc(net):.2f}"
