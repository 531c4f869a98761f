from stock import OutOfStock, Stock


def place(stock: Stock, order: dict[str, int]) -> int:
    """Take an order's items from the stock, and return how many pieces that is."""
    for item, quantity in order.items():
        if not stock.has(item, quantity):
            raise OutOfStock(item)
    for item, quantity in order.items():
        stock.take(item, quantity)
    return sum(order.values())
