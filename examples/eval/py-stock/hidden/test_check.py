import unittest

from orders import place
from stock import OutOfStock, Stock


class Check(unittest.TestCase):
    def test_refused(self):
        for order in {"pen": 2, "ink": 2}, {"pen": 1, "ink": 1, "pad": 1}, {"pen": 6}:
            stock = Stock({"pen": 5, "ink": 1})
            with self.assertRaises(OutOfStock):
                place(stock, order)
            self.assertEqual(stock.counts, {"pen": 5, "ink": 1}, order)

    def test_accepted(self):
        stock = Stock({"pen": 5, "ink": 1})
        self.assertEqual(place(stock, {"pen": 2, "ink": 1}), 3)
        self.assertEqual(stock.counts, {"pen": 3, "ink": 0})
