"""Work shared among torch's threads, and among Python's where those cannot be borrowed."""

import threading

import pytest

from gmm_torch.kernels import threads


@pytest.fixture(autouse=True, params=["torch", "python"])
def pool(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(threads, "_PARALLEL", None)


def test_all_threads_work_at_once_and_are_awaited():
    barrier, arrived = threading.Barrier(3, timeout=30), []
    threads.share(lambda: arrived.append(barrier.wait()), 3)
    assert sorted(arrived) == [0, 1, 2]


@pytest.mark.parametrize("kind", [MemoryError, KeyboardInterrupt])
def test_errors_reach_the_caller(kind):
    def fail():
        raise kind

    with pytest.raises(kind):
        threads.share(fail, 2)
