TAX = 0.2


def calc(net: float) -> float:
    return round(net * (1 + TAX), 2)
