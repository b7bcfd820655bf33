"""Each loader's rate from a bucket against its local rate, with MinIO on loopback.

    python benchmarks/storage.py PHOTOS [LOADERS [WORKLOAD [STEP [ROUNDS]]]]

Target: with 20 ms of added latency, the fastest streaming loader keeps 90% of its local rate after
the first epoch. One that then reads its own cache does not count as streaming. The run with no
latency shows what MinIO and the gateway take from the same cores.
"""

import os
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import s3_server

import loaderbench

TARGET = 0.9
PLACES = {"local": None, "0 ms": "s3://bucket", "20 ms": "s3://bucket[latency_ms=20]"}


def run_rounds(rounds, **options):
    """Each loader's rates and first epochs, by place and round; and which loaders stream."""
    rates, firsts, streaming = defaultdict(list), defaultdict(list), set()
    for seed in range(rounds):
        for place in list(PLACES)[:: -1 if seed % 2 else 1]:
            with tempfile.TemporaryDirectory() as out:
                summary = loaderbench.compare(
                    storage=PLACES[place], seed=seed, repeats=1, audit=False, out=out, **options
                )
            for row in summary.loaders:
                if not row.trials:
                    sys.exit(f"{row.spec}, {place}: {row.reason}")
                (trial,) = row.trials.values()
                rates[row.spec, place].append(row.metrics["samples_per_s"].value)
                firsts[row.spec, place].append(trial.timing.epoch_ends_s[0])
                if traffic := trial.usage.traffic:
                    last = traffic.close.size_bytes - traffic.epoch_ends[-2].size_bytes
                    if last > summary.result.data.size_bytes / 2:
                        streaming.add(row.spec)
    return rates, firsts, streaming


def main(data, loaders="torch,webdataset", workload="classify[size=224]", step="none", rounds=5):
    options = {"data": data, "loaders": loaders, "workload": workload, "step": step}
    with s3_server.running() as server:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(server.variables)
        rates, firsts, streaming = run_rounds(int(rounds), measure="throughput", **options)

    def kept(spec, place):
        pairs = zip(rates[spec, place], rates[spec, "local"], strict=True)
        return statistics.median(remote / local for remote, local in pairs)

    print(f"{'':32}first epoch   later, samples/s   of local")
    for spec, place in sorted(rates, key=lambda pair: pair[0]):
        first, rate = (statistics.median(each[spec, place]) for each in (firsts, rates))
        note = "" if spec in streaming or place == "local" else "  later epochs are local"
        print(f"{spec:<23} {place:<8}{first:9.2f} s{rate:19,.0f}{kept(spec, place):11.0%}{note}")
    if not streaming:
        sys.exit("None of these loaders streams.")
    best = max(streaming, key=lambda spec: statistics.median(rates[spec, "20 ms"]))
    print(f"{best} is the fastest that streams, and keeps {kept(best, '20 ms'):.0%}.")
    return kept(best, "20 ms") < TARGET


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
