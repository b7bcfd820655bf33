"""The torch loader, with each batch's work lengthened by the share in $SLOWDOWN."""

import os
import time

from loaderbench import find_loader


class Slowed(find_loader("torch")):
    def shuffled_epochs(self, fetch, copy, feed):
        share = float(os.environ["SLOWDOWN"])

        def slowed(indices):
            began = time.thread_time()
            batch = fetch(indices)
            until = time.thread_time() + share * (time.thread_time() - began)
            while time.thread_time() < until:
                pass
            return batch

        return super().shuffled_epochs(slowed, copy, feed)
