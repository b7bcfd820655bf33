"""What LitData's adapter does beyond the contract."""

import pytest
from driving import SMALL, require_loader, scanned
from streaming_jobs import Shares, Watch

from loaderbench.jobs.launch import launch

pytestmark = pytest.mark.extra
SAMPLES = list(range(321))


def shares(spec, **how):
    return launch(Shares(require_loader(spec), str(scanned(SMALL)[1] / "train"), **how))


@pytest.mark.parametrize("spec", ["litdata[workers=3]", "litdata[backend=thread,workers=3]"])
def test_an_epoch_that_follows_one_left_early_is_whole(spec):
    (epochs,) = shares(spec, batches=[8, None, None])
    assert [sorted(ids) for ids in epochs[1:]] == [SAMPLES] * 2
    assert epochs[0][:32] != epochs[1][:32] != epochs[2][:32]


def test_nodes_that_share_a_chunk_repeat_none_of_it():
    nodes = {"WORLD_SIZE": "3", "NNODES": "3"}
    ranks = shares("litdata[workers=0]", batches=[None] * 3, ranks=3, batch_size=7, variables=nodes)
    for epoch in zip(*ranks, strict=True):
        assert sorted(index for share in epoch for index in share) == SAMPLES


def test_it_writes_into_neither_the_copy_nor_the_home_folder():
    found = launch(Watch(require_loader("litdata"), str(scanned(SMALL)[1] / "train")))
    assert found.written == found.shared_left == set()
