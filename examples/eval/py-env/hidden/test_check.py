import unittest

from envfile import load


class Check(unittest.TestCase):
    def test_skipped_lines(self):
        self.assertEqual(load("# note\n\nA = 1\n   \n  # B=2\nC=\n"), {"A": "1", "C": ""})

    def test_values(self):
        self.assertEqual(load("URL=/search?q=1&p=2\nCOLOR=#fff"), {"URL": "/search?q=1&p=2", "COLOR": "#fff"})
