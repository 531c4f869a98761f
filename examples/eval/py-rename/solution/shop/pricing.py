TAX = 0.2


def gross_price(net: float) -> float:
    return round(net * (1 + TAX), 2)
