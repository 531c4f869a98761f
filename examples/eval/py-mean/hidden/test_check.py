import unittest

import stats


class Check(unittest.TestCase):
    def test_mean(self):
        self.assertEqual([stats.mean([]), stats.mean([1, 2]), stats.mean([-4])], [0.0, 1.5, -4])

    def test_the_rest_stays(self):
        self.assertEqual(stats.spread([1, 5]), 4)
