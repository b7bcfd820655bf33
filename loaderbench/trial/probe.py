"""A probe: a few seconds under the real step, from which a whole training can be predicted."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from loaderbench.contracts import Batch, ReadAhead
from loaderbench.records import EVALUATIONS_AN_EPOCH, Probed, Timing
from loaderbench.trial.loop import Clock, next_epoch


class _Span(NamedTuple):
    """A phase's least length: a share of the probe's time, and batches for each worker."""

    share: float
    batches: int


EMPTYING = _Span(0.06, 2)
SETTLING = _Span(0.05, 1)
STRETCH = _Span(0.5, 3)
RECOVERY = _Span(0.08, 2)
STILL_AHEAD = 0.8  # of the usual pace
NEAR_THE_LIMIT = 0.5  # A loader that is twice as fast as the step hardly shows in its pace.
# Whole epochs need no assumption, so they are used even where they take this much longer.
WHOLE_EPOCH_PREMIUM = 1.3


@dataclass
class Probe:
    """`score` is None where the training to be predicted has no evaluations."""

    epochs: Iterator[Iterable[Batch]]
    consume: Callable[[Batch], int]
    score: Callable[[], float] | None
    clock: Clock
    progress: Callable[[], None]
    epoch_samples: int
    batch_size: int
    workers: int
    read_ahead: ReadAhead
    length_s: float

    def run(self) -> Timing:
        self._changes_s: list[float] = []
        self._begin_epoch()
        self._take(step=False)
        self.clock.startup_s = self.clock.now()
        # Whatever was prefetched is thrown away, so that no rate below can live on it.
        self._loader_pace = self._pace(EMPTYING, step=False)
        self._take(step=False)
        pace = self._pace(SETTLING)
        spans = (SETTLING, STRETCH, RECOVERY, RECOVERY)
        needed = sum(self._samples_in(span, pace) for span in spans)
        # A shuffle buffer slows an epoch's start as it fills, and speeds its end as it empties.
        matters = self._loader_pace > NEAR_THE_LIMIT * pace
        uneven = self.read_ahead.samples * max(1, self.workers) * matters
        while self.epoch_samples > WHOLE_EPOCH_PREMIUM * needed + 2 * uneven:
            self._skip_to_middle(uneven, needed + uneven)
            if timing := self._stretch():
                return timing
            needed *= 2  # The first look at the pace was too slow.
        return self._whole_epochs()

    def _skip_to_middle(self, before: int, after: int) -> None:
        """To where an epoch has at least so many samples behind it, and so many to come."""
        batches, ended = self.clock.batches, len(self.clock.epoch_ends_s)
        while self._left < after and len(self.clock.epoch_ends_s) == ended:
            self._take(step=False)
        for _ in range(math.ceil((before - (self.epoch_samples - self._left)) / self.batch_size)):
            self._take(step=False)
        if self.clock.batches > batches:
            self._run(SETTLING)

    def _whole_epochs(self) -> Timing:
        """The real schedule, from one evaluation to the same point of a later epoch."""
        clock, interval = self.clock, self.epoch_samples / EVALUATIONS_AN_EPOCH
        first = int(clock.samples // interval) + 1

        def train_to(number: int) -> None:
            if clock.samples < number * interval:  # One batch of tiny data passes several.
                while clock.samples < number * interval:
                    self._take()
                self._evaluate()

        train_to(first)
        clock.open_window()
        self._changes_s.clear()
        before_s, until, count = clock.evaluate_s, clock.now() + STRETCH.share * self.length_s, 0
        while not count or count % EVALUATIONS_AN_EPOCH or clock.now() < until:
            count += 1
            train_to(first + count)
        evaluated_s = clock.evaluate_s - before_s
        timing = clock.stop()
        compute_s = max(0, timing.window_s - timing.window_wait_s - evaluated_s)
        epochs = count // EVALUATIONS_AN_EPOCH
        probed = Probed(evaluated_s / count, 0, sum(self._changes_s) / epochs, compute_s, epochs)
        return replace(timing, evaluations=[], probed=probed)

    def _stretch(self) -> Timing | None:
        """A steady stretch, and what an evaluation and a change of epoch add. None if cut short."""
        clock, ends_s = self.clock, list(self.clock.epoch_ends_s)
        before_s = clock.evaluate_s
        clock.open_window()
        self._run(STRETCH)
        timing = clock.close_window()
        pace = timing.window_s / timing.window_samples
        added_s = self._added_s(self._evaluate, pace) if self.score else 0
        if clock.epoch_ends_s != ends_s:
            return None
        evaluation_s = clock.evaluate_s - before_s
        # An epoch's last evaluation is paid in full: the loader has nothing to work ahead on.
        saved_s = max(0, evaluation_s - added_s) * (1 - 1 / EVALUATIONS_AN_EPOCH)
        clock.last_reading()
        # At an epoch's real end the workers are idle. Here they are once their queues are full.
        queued = min(self._left, self.read_ahead.batches * max(1, self.workers) * self.batch_size)
        time.sleep(self._loader_pace * max(0, queued))
        change_adds_s = self._added_s(self._begin_epoch, pace)
        probed = Probed(
            evaluation_s,
            evaluation_s - saved_s,
            change_adds_s,
            max(0, timing.window_s - timing.window_wait_s),
            window_epochs=0,
        )
        return replace(timing, epoch_ends_s=ends_s, evaluations=[], probed=probed)

    def _added_s(self, event: Callable[[], None], pace: float) -> float:
        """The time of an event and the batches after it, beyond those batches' usual time."""
        began, first = self.clock.now(), self.clock.samples
        event()
        # A deep queue may have worked far ahead, and is still paying that back.
        while self._pace(RECOVERY) < STILL_AHEAD * pace:
            due = (self.clock.samples - first) * EVALUATIONS_AN_EPOCH >= self.epoch_samples
            if due or self._left < self._samples_in(RECOVERY, pace):
                break
        return max(0, self.clock.now() - began - pace * (self.clock.samples - first))

    def _pace(self, span: _Span, *, step: bool = True) -> float:
        """Seconds a sample, without any changes of epoch."""
        began, first = self.clock.now(), self.clock.samples
        self._changes_s.clear()
        self._run(span, step=step)
        steady_s = self.clock.now() - began - sum(self._changes_s)
        return max(steady_s, 1e-6) / (self.clock.samples - first)

    def _run(self, span: _Span, *, step: bool = True) -> None:
        """Workers deliver in turn, often in bursts, so a phase takes as many from each."""
        until, turns = self.clock.now() + span.share * self.length_s, 0
        while turns < span.batches or self.clock.now() < until:
            for _ in range(max(1, self.workers)):
                self._take(step=step)
            turns += 1
        self.clock.finish_steps()

    def _samples_in(self, span: _Span, pace: float) -> int:
        turn = max(1, self.workers) * self.batch_size
        return turn * max(span.batches, math.ceil(span.share * self.length_s / pace / turn))

    def _evaluate(self) -> None:
        if self.score:
            self.clock.evaluate(self.score)

    def _begin_epoch(self) -> None:
        self._batches = iter(next_epoch(self.epochs, self.clock))
        self._left = self.epoch_samples

    def _take(self, *, step: bool = True) -> None:
        while (batch := next(self._batches, None)) is None:
            self.clock.end_epoch()
            self._begin_epoch()
        if self._left == self.epoch_samples and self.clock.epoch_ends_s:
            self._changes_s.append(self.clock.now() - self.clock.epoch_ends_s[-1])
        count = self.consume(batch) if step else len(batch["id"])
        self._left -= count
        self.clock.samples += count
        self.clock.batches += 1
        self.progress()
