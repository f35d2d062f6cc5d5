import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kneecart.image.threads import Background, in_threads, one_blas_thread


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_nested_work_keeps_its_order_and_uses_the_allowed_threads(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    working, counts = set(), []

    def square(number):
        working.add(threading.current_thread())
        time.sleep(0.02)
        counts.append(len(working))
        working.remove(threading.current_thread())
        return number**2

    rows = in_threads(lambda row: in_threads(square, row), [[1, 2, 3], [4, 5], [6, 7, 8]])
    assert (rows, max(counts)) == ([[1, 4, 9], [16, 25], [36, 49, 64]], threads)


def test_a_failure_reaches_whoever_asks_for_the_result(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with pytest.raises(ZeroDivisionError):
        Background(divmod, 1, 0).result()


def test_blas_has_one_thread_during_a_verb_and_its_own_afterwards(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"):
        with one_blas_thread():
            assert counts() == {1}
        assert counts() == {2}
