class OutOfStock(Exception):
    """There is too little of an item."""


class Stock:
    def __init__(self, counts: dict[str, int]):
        self.counts = dict(counts)

    def has(self, item: str, quantity: int) -> bool:
        return self.counts.get(item, 0) >= quantity

    def take(self, item: str, quantity: int) -> None:
        if not self.has(item, quantity):
            raise OutOfStock(item)
        self.counts[item] -= quantity
