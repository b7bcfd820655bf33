"""The torch loader, with each batch's work lengthened by the share in $SLOWDOWN."""

import os
import time

from loaderbench import find_loader
from loaderbench.images.batches import Fetched


class Slowed(find_loader("torch")):
    def shuffled_epochs(self, batches, copy, feed):
        share = float(os.environ["SLOWDOWN"])

        def fetch(indices):
            began = time.thread_time()
            batch = batches[indices]
            until = time.thread_time() + share * (time.thread_time() - began)
            while time.thread_time() < until:
                pass
            return batch

        return super().shuffled_epochs(Fetched(fetch), copy, feed)
