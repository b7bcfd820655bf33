"""A loader that insists on an empty cache, and may fail and print its environment."""

import os

from loaderbench.loaders.torch import Torch


class Noting(Torch):
    fails: bool = False

    def epochs(self, copy, feed):
        if copy.remote:
            assert not list(feed.scratch.iterdir()), "the cache is not empty"
            (feed.scratch / "cached").touch()
            if self.fails:
                print(dict(os.environ))
                raise RuntimeError(f"planted, with {sorted(os.environ.values())}")
        return super().epochs(copy, feed)
