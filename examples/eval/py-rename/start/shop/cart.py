from shop.pricing import calc


def total(nets: list[float]) -> float:
    return sum(calc(net) for net in nets)
