"""The launchers of a run on several machines: meeting as torchrun's do, and passing messages."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from loaderbench.errors import Interrupted, UsageError
from loaderbench.host import is_loopback
from loaderbench.run.privacy import public
from loaderbench.run.progress import Progress
from loaderbench.run.request import Request

T = TypeVar("T")

POLL_S = 0.05
SILENCE_S = 20  # after which a launcher counts as dead
PARTING_S = 5


class Finished(Exception):
    """The first node has ended the run, and all is well."""


class Nodes:
    """This launcher among the others. Number 0 leads, and the rest run what it orders."""

    def __init__(self, store: Any, number: int, count: int, address: str, own: str | None) -> None:
        """`address` is node 0's, and `own` is this one's where its host name will not do."""
        self.number, self.count, self.address, self.own = number, count, address, own
        self.others = [node for node in range(count) if node != number]
        self.orders = 0
        self._store = store
        watched = [0] if number else self.others
        self._heard = dict.fromkeys(watched, (0, time.monotonic()))

    def post(self, key: str, value: object) -> None:
        """The first value posted under a key stands."""
        with self._connected():
            self._store.compare_set(key, "", msgspec.json.encode(value).decode())

    def peek(self, key: str, type: type[T]) -> T | None:
        with self._connected():
            found = self._store.check([key]) and self._store.get(key)
        return msgspec.json.decode(found, type=type) if found else None

    def wait_for(self, key: str, type: type[T], tick: Callable[[], None]) -> T:
        while (found := self.peek(key, type)) is None:
            self.check_alive()
            tick()
            time.sleep(POLL_S)
        return found

    def check_alive(self) -> None:
        for node, (beats, since) in self._heard.items():
            if (reason := self.peek(f"left/{node}", str)) is not None:
                raise Interrupted(f"Node {node} stopped: {reason}") if reason else Finished
            with self._connected():
                now = self._store.add(f"beats/{node}", 0)
            if now != beats:
                self._heard[node] = (now, time.monotonic())
            elif time.monotonic() - since > SILENCE_S:
                raise Interrupted(f"Node {node} has not answered for {SILENCE_S} s.")

    def beat(self, over: threading.Event) -> None:
        with contextlib.suppress(Interrupted), self._connected():
            while not over.wait(1):
                self._store.add(f"beats/{self.number}", 1)

    def leave(self, reason: str) -> None:
        """One of the launchers holds the store, so each stays until the others have heard."""
        until = time.monotonic() + PARTING_S
        with contextlib.suppress(Interrupted):
            self.post(f"left/{self.number}", reason)
            for node in self.others:
                while self.peek(f"left/{node}", str) is None and time.monotonic() < until:
                    time.sleep(POLL_S)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            raise Interrupted("The launcher at the rendezvous endpoint has gone.") from None


@contextlib.contextmanager
def meeting(request: Request, progress: Progress) -> Iterator[Nodes | None]:
    """The nodes, once all have come. A run on one machine has none."""
    if request.nnodes == 1:
        yield None
        return
    progress.stage(f"Waiting at {request.endpoint} until {request.nnodes} nodes have come")
    with _rendezvous(request) as nodes:
        over, reason = threading.Event(), ""
        threading.Thread(target=nodes.beat, args=[over], daemon=True).start()
        try:
            yield nodes
        except BaseException as error:
            reason = public(str(error) or type(error).__name__)[:2000]
            raise
        finally:
            nodes.leave(reason)
            over.set()


@contextlib.contextmanager
def _rendezvous(request: Request) -> Iterator[Nodes]:
    from torch.distributed.elastic import rendezvous
    from torch.distributed.elastic.rendezvous import registry, utils

    wait_s = max(1, round(request.timeout))
    try:
        host, _ = utils.parse_rendezvous_endpoint(request.endpoint, 0)
        own = request.local_addr or (host if is_loopback(host) else None)
        handler = registry.get_rendezvous_handler(
            rendezvous.RendezvousParameters(
                backend=request.backend,
                endpoint=request.endpoint,
                run_id=request.rdzv_id,
                min_nodes=request.nnodes,
                max_nodes=request.nnodes,
                local_addr=own,
                rank=request.node_rank,
                **dict.fromkeys(["timeout", "join_timeout", "read_timeout"], wait_s),
            )
        )
        met = handler.next_rendezvous()
    except (rendezvous.RendezvousError, RuntimeError, ValueError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise UsageError(
            f"The {request.nnodes} nodes did not meet at {request.endpoint} ({cause}). Start the "
            "same command on each, within --timeout of the first."
        ) from None
    try:
        assert met.bootstrap_store_info
        address = met.bootstrap_store_info.master_addr
        yield Nodes(met.store, met.rank, request.nnodes, address, own)
    finally:
        with contextlib.suppress(rendezvous.RendezvousError):  # Its host may have left first.
            handler.shutdown()
