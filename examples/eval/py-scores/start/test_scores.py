import unittest

from reader import load
from writer import dump


class ScoresTest(unittest.TestCase):
    def test_round_trip(self):
        scores = {"Ada": 90, "Smith, J": 120}
        self.assertEqual(load(dump(scores)), scores)
