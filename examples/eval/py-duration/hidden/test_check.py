import unittest

from duration import parse


class Check(unittest.TestCase):
    def test_good(self):
        for text, seconds in {"90s": 90, "0m": 0, "1h30m": 5400, "2d4h5s": 187205}.items():
            self.assertEqual(parse(text), seconds, text)

    def test_bad(self):
        for text in ["", "10", "5x", "30m1h", "1h1h", "h", "1h30"]:
            with self.assertRaises(ValueError, msg=text):
                parse(text)
