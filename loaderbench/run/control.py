"""Fixed work that shares no code with any loader, to tell a slower machine from a slower loader."""

import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

from loaderbench.jobs.job import Job, Link
from loaderbench.records import Control

SECONDS = 1.0


class ControlJob(Job[Control], frozen=True):
    """Inflating is Huffman decoding, as is most of decoding a JPEG, and it releases the GIL."""

    round: int
    cores: int

    def run(self, link: Link) -> Control:
        rng = random.Random(0)
        plain = bytes(min(255, int(rng.expovariate(0.15))) for _ in range(1 << 18))
        packed = zlib.compress(plain)

        def inflate(until: float) -> int:
            count = 0
            while time.perf_counter() < until:
                zlib.decompress(packed, bufsize=len(plain))
                count += 1
            return count

        with ThreadPoolExecutor(self.cores) as threads:
            list(threads.map(inflate, [time.perf_counter() + 0.1] * self.cores))
            began, cpu_before = time.perf_counter(), time.process_time()
            work = sum(threads.map(inflate, [began + SECONDS] * self.cores))
            cpu_s, wall_s = time.process_time() - cpu_before, time.perf_counter() - began
        return Control(self.round, work / cpu_s, cpu_s / wall_s)
