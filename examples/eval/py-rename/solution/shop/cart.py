from shop.pricing import gross_price


def total(nets: list[float]) -> float:
    return sum(gross_price(net) for net in nets)
