"""What Ray Data's adapter does beyond the contract."""

import os

import pytest
from driving import SMALL, require_loader, scanned
from streaming_jobs import Watch

from loaderbench.jobs.launch import launch

pytestmark = pytest.mark.extra


def test_its_instance_is_its_own_on_loopback_and_leaves_nothing():
    job = Watch(require_loader("ray[workers=1]"), str(scanned(SMALL)[1] / "train"))
    found = launch(job, variables=os.environ | {"RAY_ADDRESS": "no cluster is here"})
    assert {"raylet", "gcs_server"} <= found.programs
    assert {address.removeprefix("::ffff:") for address in found.listening} == {"127.0.0.1"}
    assert found.written == found.shared_left == set()
