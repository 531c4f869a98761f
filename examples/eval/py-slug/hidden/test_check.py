import inspect
import unittest

import posts
import slugs
import tags


class Check(unittest.TestCase):
    def test_behaviour(self):
        self.assertEqual(slugs.slugify(" Hello, World 2! "), "hello-world-2")
        self.assertEqual(posts.post_url(2024, "Why Go?"), "/2024/why-go")
        self.assertEqual(tags.tag_links(["Open Source"]), {"Open Source": "/tags/open-source"})

    def test_moved(self):
        self.assertEqual(slugs.slugify.__module__, "slugs")
        for module in posts, tags:
            self.assertNotIn("def slugify", inspect.getsource(module))
        self.assertNotRegex(inspect.getsource(tags), r"(?m)^\s*(from|import) posts\b")
