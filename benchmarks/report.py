"""How long `loaderbench report` takes from the shell, and how large its page is."""

import io
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from loaderbench.records import Result
from loaderbench.store import save_result

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import made_up

RUNS = 3
TARGET_S, TARGET_BYTES = 5, 2_000_000


def comparison(*, images: bool) -> list[Result]:
    loaders = [
        made_up.Planted(
            f"loader{n}[workers=2]",
            rate=1000 + 60 * n,
            startup_s=0.1 + 0.05 * n,
            entry={"images": strip(n) if images else None},
        )
        for n in range(20)
    ]
    return [made_up.result(loaders, rounds=10, luck=0.1, drift=0.03)]


def strip(seed: int) -> bytes:
    """Eight tiles of coarse noise, which as a PNG weigh more than eight photos."""
    noise = np.random.default_rng(seed).integers(0, 256, (32, 256, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((512, 64)).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def history() -> list[Result]:
    loaders = [made_up.Planted("torch"), made_up.Planted("ffcv", rate=2000)]
    results = [made_up.result(loaders, measure="throughput", rounds=10, seed=n) for n in range(200)]
    return [
        replace(
            result,
            created=result.created + timedelta(days=n),
            commit=result.id,
            versions={"torch": f"2.{n // 40}"},
        )
        for n, result in enumerate(results)
    ]


def measure(title: str, results: list[Result]) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, result in enumerate(results):
            (folder / str(number)).mkdir()
            save_result(result, folder / str(number))
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            command = [sys.executable, "-m", "loaderbench", "report", name]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
        size = (folder / "report.html").stat().st_size
    took = statistics.median(times)
    print(f"{title:44} {took:.1f} s ({min(times):.1f} to {max(times):.1f})  {size / 1e6:.2f} MB")
    return took < TARGET_S and size < TARGET_BYTES


def main() -> int:
    print(f"Median of {RUNS} runs. Target: under {TARGET_S} s and {TARGET_BYTES / 1e6:g} MB.")
    met = [
        measure("20 loaders × 10 rounds", comparison(images=False)),
        measure("20 loaders × 10 rounds, with images", comparison(images=True)),
        measure("200 results of 2 loaders × 10 rounds", history()),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
