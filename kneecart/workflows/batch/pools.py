"""Share tasks out over this machine's cores, or over a Dask cluster."""

import os
import queue
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from kneecart.errors import KneeCartError
from kneecart.settings import thread_count
from kneecart.workflows.batch.visits import Task
from kneecart.workflows.batch.worker import Worker, perform

MEMORY_PER_JOB = 3e9  # bytes
CONNECTION_SECONDS = 15
POLL_SECONDS = 0.2


def job_count(wanted: int | None, tasks: int) -> int:
    """How many tasks to run at once: never more than there are cores or tasks.

    Unless a number is `wanted`, it is as many as the memory holds, or 2 where its size is unknown.
    """
    if wanted is None and hasattr(os, "sysconf"):
        wanted = int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / MEMORY_PER_JOB)
    return max(min(2 if wanted is None else wanted, thread_count(), tasks), 1)


def run_locally(tasks: Sequence[Task], jobs: int | None) -> Generator[tuple[Task, str]]:
    """Run tasks on this machine, and yield each with the outcome of `Worker.perform` as it ends.

    `jobs` of them run at once and share the cores. Closing the generator interrupts those that are
    running, and drops the rest.
    """
    count, stop = job_count(jobs, len(tasks)), threading.Event()
    workers = [Worker(thread_count() // count, stop) for _ in range(count)]
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def on_idle_worker(task: Task) -> str:
        worker = idle.get()
        try:
            return worker.perform(task)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(count)
    try:
        futures = {pool.submit(on_idle_worker, task): task for task in tasks}
        while futures:
            # A wait without a limit would not notice an interruption from another thread.
            for future in wait(futures, POLL_SECONDS, FIRST_COMPLETED).done:
                yield futures.pop(future), future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(count) as closing:  # each takes a while to end
            list(closing.map(Worker.close, workers))


def run_on_cluster(tasks: Sequence[Task], scheduler: str) -> Generator[tuple[Task, str]]:
    """Run tasks on the Dask cluster at `scheduler`, and yield them as `run_locally` does.

    Each task gets one core. Dask gives the task of a lost worker to another.
    """
    try:
        import distributed  # noqa: PLC0415 - an optional extra
    except ImportError as error:
        raise KneeCartError('A scheduler needs Dask: pip install "kneecart[cluster]".') from error
    try:
        client = distributed.Client(scheduler, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KneeCartError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        futures = dict(zip(client.map(perform, tasks, threads=1, pure=False), tasks, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # noqa: BLE001 - one lost task never stops the rest
                outcome = f"The cluster could not run it: {error!r}"
            yield futures[future], outcome
