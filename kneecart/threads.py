"""How many cores to use."""

import os


def thread_count() -> int:
    """`OMP_NUM_THREADS` if set, or else the cores that this process may run on."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdigit() and int(requested) > 0:
        return int(requested)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
