"""The training loop and its clock, which starts as the loader is opened and never pauses."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from loaderbench.jobs.job import Link
from loaderbench.records import EVALUATIONS_AN_EPOCH, Evaluation, Timing, meets
from loaderbench.trial.team import Team

# In units of the window's least length:
WARM_UP = 1 / 3
LONGEST_WHOLE_EPOCH = 3
LONGEST_WINDOW = 10
BATCHES_A_WORKER = 25  # far more than a worker's queue holds


class LoaderStopped(Exception):
    pass


class Clock:
    """Time since the loader was opened, the samples so far, and one window within that.

    A team's clocks all read alike. Over a `remote` copy, the monitor is told of each epoch's end.
    """

    def __init__(
        self,
        link: Link,
        busy_s: Callable[[], float],
        team: Team | None = None,
        remote: bool = False,
    ) -> None:
        self._link, self._busy_s, self._team, self._remote = link, busy_s, team or Team(), remote
        self.samples = self.batches = self._earlier_batches = 0
        self.startup_s = self.evaluate_s = 0.0
        self.epoch_ends_s: list[float] = []
        self.evaluations: list[Evaluation] = []
        self.window_start_s: float | None = None
        self._hold_still("start")
        self._zero = self._team.lately()

    def now(self) -> float:
        return self._team.now() - self._zero

    def lately(self) -> float:
        """Good enough for deciding, and cheap enough for every batch."""
        return self._team.lately() - self._zero

    def _hold_still(self, mark: str) -> None:
        self._team.meet()
        self._link.mark(mark, wait=True)
        self._team.meet()

    def read_memory(self) -> None:
        """Hold still for the monitor. Only for use before the window."""
        self._hold_still("reading")

    def finish_steps(self) -> None:
        """Wait for a GPU to catch up with the host."""
        self._busy_s()

    def end_epoch(self) -> None:
        if self.batches == self._earlier_batches:
            raise LoaderStopped(f"epoch {len(self.epoch_ends_s) + 1} had no batches")
        self._earlier_batches = self.batches
        self.epoch_ends_s.append(self.now())
        if self._remote:
            self._link.mark("epoch", wait=False)

    def open_window(self) -> None:
        self._busy_before, self._evaluate_before = self._busy_s(), self.evaluate_s
        self._samples_before, self.batches_before = self.samples, self.batches
        self.window_start_s = self.now()
        self._link.mark("window", wait=False)

    def evaluate(self, score: Callable[[], float]) -> float:
        compute_s = self._busy_s()
        began = self.now()
        value = self._team.from_first(score)
        now = self.now()
        self.evaluate_s += now - began
        self.evaluations.append(
            Evaluation(
                time_s=now,
                samples=self.samples,
                score=value,
                wait_s=now - self.startup_s - compute_s - self.evaluate_s,
                compute_s=compute_s,
                evaluate_s=self.evaluate_s,
            )
        )
        return value

    def stop(self) -> Timing:
        timing = self.close_window()
        self.last_reading()
        return timing

    def last_reading(self) -> None:
        """Hold still for the monitor, with the workers alive."""
        self._hold_still("stop")

    def close_window(self) -> Timing:
        if self.window_start_s is None or self.samples == self._samples_before:
            raise LoaderStopped(f"{self.batches} batches are too few to time: use more data")
        busy_s = self._busy_s() - self._busy_before
        window_s = self.now() - self.window_start_s
        self._link.mark("close", wait=False)
        return Timing(
            startup_s=self.startup_s,
            window_start_s=self.window_start_s,
            window_s=window_s,
            window_samples=self.samples - self._samples_before,
            window_wait_s=window_s - busy_s - (self.evaluate_s - self._evaluate_before),
            samples=self.samples,
            batches=self.batches,
            epoch_ends_s=self.epoch_ends_s,
            evaluations=self.evaluations,
        )


class Goal:
    """Decides when the window opens and the trial ends. Its answers are true to end it."""

    def first_batch(self, clock: Clock) -> None:
        return

    def after_batch(self, clock: Clock) -> bool:
        return False

    def after_epoch(self, clock: Clock) -> bool:
        return False


class ToScore(Goal):
    """Evaluate several times an epoch, until a score is reached or the schedule ends."""

    def __init__(
        self,
        score: Callable[[], float],
        goal: float | None,
        samples: int,
        epochs: int,
        lower_is_better: bool = False,
    ) -> None:
        self._score, self._goal, self._lower_is_better = score, goal, lower_is_better
        self._interval = samples / EVALUATIONS_AN_EPOCH
        self._last = samples * epochs
        self._due = self._interval

    def first_batch(self, clock: Clock) -> None:
        clock.open_window()

    def after_batch(self, clock: Clock) -> bool:
        if clock.samples < self._due:
            return False
        self._due = (clock.samples // self._interval + 1) * self._interval
        score = clock.evaluate(self._score)
        met = self._goal is not None and meets(score, self._goal, self._lower_is_better)
        return met or clock.samples >= self._last


class SteadyWindow(Goal):
    """Whole epochs after the second or, where an epoch is long, a stretch after a warm-up.

    Either way the queues are as full at the window's end as at its start. The second epoch is for
    reading memory at known moments: workers may come and go with each epoch, and buffers empty.
    """

    def __init__(self, least_s: float, epoch_samples: float, workers: int) -> None:
        self._least_s, self._epoch_samples = least_s, epoch_samples
        self._workers, self._least_batches = workers, BATCHES_A_WORKER * workers
        self._epoch_batches = 0  # set once the first epoch has proved short

    def after_batch(self, clock: Clock) -> bool:
        if self._epoch_batches:
            halfway = self._epoch_batches + (self._epoch_batches + 1) // 2
            if clock.batches == halfway and clock.window_start_s is None:
                clock.read_memory()
            return False
        if clock.window_start_s is None:
            if clock.batches <= max(1, self._workers):  # Each one's first batch is its start-up's.
                self._started_s, self._started_samples = clock.lately(), clock.samples
                return False
            elapsed = clock.lately() - self._started_s
            since = max(1, clock.samples - self._started_samples)
            epoch_s = elapsed * max(1, self._epoch_samples / since)
            if elapsed > WARM_UP * self._least_s and epoch_s > LONGEST_WHOLE_EPOCH * self._least_s:
                clock.open_window()
            return False
        windows = (clock.lately() - clock.window_start_s) / self._least_s
        if windows < 1:
            return False
        batches = clock.batches - clock.batches_before
        return batches >= self._least_batches or windows >= LONGEST_WINDOW

    def after_epoch(self, clock: Clock) -> bool:
        if clock.window_start_s is not None:
            return bool(self._epoch_batches) and clock.now() - clock.window_start_s >= self._least_s
        if self._epoch_batches:
            clock.open_window()
        else:
            self._epoch_batches = clock.batches
            clock.read_memory()
        return False


class LaterEpochs(SteadyWindow):
    """Whole epochs, however long: a library's cache of a remote copy fills in the first."""

    def after_batch(self, clock: Clock) -> bool:
        return bool(self._epoch_batches) and super().after_batch(clock)


class FirstEpochs(Goal):
    """To the end of an epoch, or until the time is up. Each worker's first batch is start-up's."""

    def __init__(self, epochs: int, longest_s: float, first_batches: int) -> None:
        self._epochs, self._longest_s, self._first_batches = epochs, longest_s, first_batches

    def after_batch(self, clock: Clock) -> bool:
        if clock.window_start_s is None:
            if clock.batches >= self._first_batches:
                clock.open_window()
            return False
        return clock.lately() - clock.window_start_s >= self._longest_s

    def after_epoch(self, clock: Clock) -> bool:
        return len(clock.epoch_ends_s) >= self._epochs


def run_loop(
    epochs: Iterator[Iterable[Any]],
    consume: Callable[[Any], int],
    goal: Goal,
    clock: Clock,
    link: Link,
) -> Timing:
    """Give each batch to `consume`, which returns its number of samples, until the goal is met."""
    while True:
        for batch in next_epoch(epochs, clock):
            if not clock.batches:
                clock.startup_s = clock.now()
                goal.first_batch(clock)
            clock.samples += consume(batch)
            clock.batches += 1
            link.progress()
            if goal.after_batch(clock):
                return clock.stop()
        clock.end_epoch()
        if goal.after_epoch(clock):
            return clock.stop()


def next_epoch(epochs: Iterator[Iterable[Any]], clock: Clock) -> Iterable[Any]:
    for epoch in epochs:
        return epoch
    done = len(clock.epoch_ends_s)
    raise LoaderStopped(f"epochs() ended after {done}; it must yield epochs until it is closed")
