import unittest

from reader import load
from writer import dump


class Check(unittest.TestCase):
    def test_dump(self):
        self.assertEqual(dump({"Ada": 90, "Smith, J": 120}), "120\tSmith, J\n90\tAda\n")
        self.assertEqual(dump({}), "")

    def test_load(self):
        self.assertEqual(load("7\tLee, Bo\n0\tAda\n"), {"Lee, Bo": 7, "Ada": 0})
        self.assertEqual(load(""), {})
