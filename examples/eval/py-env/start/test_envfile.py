import unittest

from envfile import load


class LoadTest(unittest.TestCase):
    def test_settings(self):
        self.assertEqual(load("HOST=db\nPORT = 5432\n"), {"HOST": "db", "PORT": "5432"})

    def test_comment(self):
        self.assertEqual(load("# the database\nHOST=db\n"), {"HOST": "db"})
