"""Settings for a process that is the engine's alone: the command, or a child process.

They make it faster and change no result. A program that imports `kneecart` is left as it is.
"""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Mapping

GLIBC_MALLOC = {-1: 256 << 20, -3: 32 << 20, -8: 1}
"""`M_TRIM_THRESHOLD` and `M_MMAP_THRESHOLD` in bytes, and `M_ARENA_MAX`; see `man mallopt`."""
NEVER_RETURNING = {-1: -1, -4: 0}
"""No `M_TRIM_THRESHOLD`, and an `M_MMAP_MAX` of 0."""


def tune_process(*, own_threads: bool = False) -> None:
    """Call this before NumPy is imported. With `own_threads`, the work fills the cores itself."""
    if own_threads:  # a product would wait for threads that find no free core
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Between two products, OpenBLAS's threads would spin on the cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # A thread that is back from NumPy would wait 5 ms for one that runs plain Python.
    sys.setswitchinterval(0.0005)
    # Imports make many objects and no garbage, and at the end nothing needs collecting.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Freed arrays are kept for the next ones. Fresh pages from the kernel cost a tenth of the time.
    _set_malloc(GLIBC_MALLOC)


def keep_freed_memory() -> None:
    """For a process that needs alike arrays again and again: even the largest are kept."""
    _set_malloc(NEVER_RETURNING)


def _set_malloc(parameters: Mapping[int, int]) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, value in parameters.items():
            mallopt(parameter, value)
