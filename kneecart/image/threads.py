"""Work on arrays side by side. NumPy, SciPy and ITK release the GIL, so threads share the cores.

At most `thread_count()` threads work at a time, the caller's included. A thread that waits for a
result gives its place to another meanwhile. So work may be nested to any depth without a deadlock,
and no core idles while work is waiting.
"""

import importlib.util
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Generic, ParamSpec, TypeVar

from kneecart.settings import thread_count

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


class Background(Generic[T]):
    """A call that starts as soon as a core is free, or with one core when its result is wanted.

    The function must not report progress: callbacks belong to the caller's thread.
    """

    def __init__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> None:
        self._call: Callable[[], T] | None = partial(function, *args, **kwargs)
        self._future: Future[T] = Future()
        self._begun = threading.Lock()
        self._places = _free_places(count := thread_count())
        if count > 1:
            threading.Thread(target=self._run_in_turn).start()

    def result(self) -> T:
        """What the function returned, or raised. If it has not begun, this thread calls it."""
        self._run()
        if not self._future.done():
            self._places.release()
            try:
                wait([self._future])
            finally:
                self._places.acquire()
        return self._future.result()

    def _run_in_turn(self) -> None:
        with self._places:
            if threading.main_thread().is_alive():  # or else nobody wants the result any more
                self._run()

    def _run(self) -> None:
        if self._begun.acquire(blocking=False) and (call := self._call):
            self._call = None  # lets go of its arguments
            try:
                self._future.set_result(call())
            except BaseException as error:  # noqa: BLE001 - `result` raises it
                self._future.set_exception(error)


def in_threads(function: Callable[[S], T], items: Iterable[S]) -> list[T]:
    """Call a function for each item, side by side. The longest work should come first."""
    calls = [Background(function, item) for item in items]
    return [call.result() for call in calls]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that fills the cores itself: BLAS's threads would only wait for them, and spin."""
    with ExitStack() as limits:
        # The command and the child processes have set this. Slicer itself may lack the package.
        if "OPENBLAS_NUM_THREADS" not in os.environ and importlib.util.find_spec("threadpoolctl"):
            from threadpoolctl import threadpool_limits  # noqa: PLC0415

            limits.enter_context(threadpool_limits(1, "blas"))
        yield


@cache
def _free_places(threads: int) -> threading.Semaphore:
    """The places beside the caller's own."""
    return threading.Semaphore(threads - 1)
