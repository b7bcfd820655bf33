"""A trial on several ranks: the job that is torchrun's agent, and the program of each rank."""

import os
import socket
import sys
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import msgspec
import psutil

from loaderbench.host import is_loopback
from loaderbench.jobs.job import Job, Link, Stopped, carry_out, exit_cause
from loaderbench.trial.job import Measured, TrialJob

LOOPBACK = "127.0.0.1"
SOCKET, TRIAL = "channel", "trial.json"
# A rank that has lost a peer waits this long for the peer's own cause to be reported instead.
PEER_GRACE_S = 5


class Place(msgspec.Struct, frozen=True):
    """This node among the others, and where the first one's agent listens."""

    node: int = 0
    nodes: int = 1
    address: str = LOOPBACK
    port: int = 0
    own: str | None = LOOPBACK  # this node's address, where its host name will not do


class RanksJob(Job[Measured], frozen=True):
    """The node's first rank reports over the job's own channel, which ends the job."""

    trial: TrialJob
    place: Place

    def run(self, link: Link) -> Measured:
        from torch.distributed import run as torchrun
        from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

        place, nproc = self.place, self.trial.ranks // self.place.nodes
        (link.scratch / TRIAL).write_bytes(msgspec.json.encode(self.trial))
        _share_channel(link, nproc)
        if place.own:
            for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
                os.environ.setdefault(name, _interface(place.own))
        meeting = ["--standalone", f"--local-addr={place.address}"]
        if place.nodes > 1:
            meeting = [f"--nnodes={place.nodes}", f"--node-rank={place.node}"]
            meeting += [f"--master-addr={place.address}", f"--master-port={place.port}"]
        rank = [sys.executable, "-P", "-m", __name__, str(link.scratch)]
        words = [*meeting, f"--nproc-per-node={nproc}", "--no-python", *rank]
        try:
            torchrun.run(torchrun.parse_args(words))
        except ChildFailedError as error:
            # torchrun itself ends the other ranks, with SIGTERM.
            dead, failure = min(error.failures.items(), key=lambda f: f[1].exitcode == -15)
            raise Stopped(f"rank {dead}: {exit_cause(failure.exitcode)}") from None
        raise Stopped("the ranks ended without a result")


def _interface(host: str) -> str:
    """gloo and NCCL are told where to listen by an interface's name, not by an address."""
    if is_loopback(host):
        return "lo"
    wanted = {found[4][0] for found in socket.getaddrinfo(host, None)}
    for name, addresses in psutil.net_if_addrs().items():
        if wanted & {address.address for address in addresses}:
            return name
    raise Stopped("--local-addr is not the address of any of this node's interfaces")


def _share_channel(link: Link, ranks: int) -> None:
    """torchrun lets its processes inherit no descriptor, so each comes to fetch the channel."""
    server = socket.create_server(str(link.scratch / SOCKET), family=socket.AF_UNIX)

    def hand_out() -> None:
        for _ in range(ranks):
            with server.accept()[0] as rank:
                socket.send_fds(rank, [b"+"], [link.connection.fileno()])

    threading.Thread(target=hand_out, daemon=True).start()


def _be_a_rank(scratch: Path) -> NoReturn:
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(str(scratch / SOCKET))
        (channel,) = socket.recv_fds(agent, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]
    link = Link(Connection(channel), scratch, speaks=os.environ["LOCAL_RANK"] == "0")

    def work() -> Measured:
        try:
            return msgspec.json.decode((scratch / TRIAL).read_bytes(), type=TrialJob).run(link)
        except RuntimeError as error:
            if any(word in str(error).lower() for word in ("gloo", "nccl", "by peer")):
                time.sleep(PEER_GRACE_S)
            raise

    carry_out(work, link, f"rank {os.environ['RANK']}: ")


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]))
