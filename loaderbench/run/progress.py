"""What is happening, and for how much longer, on standard error."""

import contextlib
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from rich.console import Console
from rich.live import Live
from rich.text import Text

from loaderbench.jobs.launch import Observer
from loaderbench.run.privacy import without_secrets

FEWEST_TIMED = 3


class Progress(Observer):
    """One line that is redrawn on a terminal, or a line a stage in a log.

    It has no thread of its own: it is drawn when the monitor wakes anyway.
    """

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._stage = self._detail = ""
        self._ends: float | None = None
        self._drawn = 0.0
        self._deadline = math.inf
        self._durations: dict[Hashable, list[float]] = defaultdict(list)

    def __enter__(self) -> "Progress":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        self._console.print(Text(without_secrets(text)))

    def stage(self, text: str, to_come: Sequence[Hashable] = ()) -> None:
        """`to_come` names this task and the later ones, as `timed` knows them."""
        self._stage, self._detail, self._drawn = without_secrets(text), "", 0.0
        means = {task: statistics.fmean(times) for task, times in self._durations.items()}
        typical = statistics.median(means.values()) if means else 0
        left_s = sum(means.get(task, typical) for task in to_come)
        # One slow starter is no guide to the rest.
        known = len(means) >= FEWEST_TIMED or all(task in means for task in to_come)
        self._ends = time.monotonic() + left_s if left_s and known else None
        if self._console.is_terminal:
            self.tick()
        else:
            self.say(self._line())

    def timed(self, task: Hashable, seconds: float) -> None:
        self._durations[task].append(seconds)

    def progressed(self, text: str) -> None:
        self._detail = text

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """Past this moment of the monotonic clock, the work in hand ends in a `TimeoutError`."""
        outer, self._deadline = self._deadline, min(deadline, self._deadline)
        try:
            yield
        finally:
            self._deadline = outer

    def tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        if self._console.is_terminal and time.monotonic() - self._drawn > 0.5:
            self._drawn = time.monotonic()
            self._live.update(Text(self._line(), "dim"), refresh=True)

    def _line(self) -> str:
        parts = [self._stage, self._detail]
        if self._ends:
            minutes, seconds = divmod(max(1, round(self._ends - time.monotonic())), 60)
            parts.append(f"about {minutes} min {seconds} s left".replace(" 0 min", ""))
        return " · ".join(filter(None, parts))
