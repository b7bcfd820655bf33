"""What the adapter of MosaicML Streaming does beyond the contract."""

import pytest
from driving import SMALL, python_of, require_loader, scanned
from streaming_jobs import Watch

from loaderbench.jobs.launch import launch

pytestmark = pytest.mark.extra


@pytest.mark.parametrize("spec", ["mosaic", "mosaic[workers=0,predownload=2]"])
def test_it_frees_its_shared_memory_and_writes_into_neither_the_copy_nor_the_home_folder(spec):
    require_loader(spec)
    found = launch(Watch(spec, str(scanned(SMALL)[1] / "train")), python=python_of(spec))
    assert any(name.endswith("shard_states") for name in found.shared)
    assert found.written == found.shared_left == set()
