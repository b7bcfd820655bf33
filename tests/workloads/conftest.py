import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """On models this small, further threads only spin, and take the cores from other tests."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
