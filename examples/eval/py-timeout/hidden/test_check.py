import unittest

import settings


class Check(unittest.TestCase):
    def test_only_the_timeout_changed(self):
        self.assertEqual((settings.RETRIES, settings.TIMEOUT_SECONDS, settings.USER_AGENT), (3, 60, "fetcher/1.0"))
