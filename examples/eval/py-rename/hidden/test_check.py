import unittest

from shop import cart, label, postage, pricing


class Check(unittest.TestCase):
    def test_renamed(self):
        self.assertEqual(pricing.gross_price(10), 12)
        self.assertFalse(hasattr(pricing, "calc") or hasattr(cart, "calc"))

    def test_uses(self):
        self.assertEqual((cart.total([10, 5]), label.label("tea", 10), postage.calc(1)), (18, "tea: 12.00", 3))
