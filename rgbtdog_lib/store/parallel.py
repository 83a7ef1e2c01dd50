"""Run one function over many items: here, on every core, or on a Dask cluster."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import psutil
import scipy.linalg  # noqa: F401  (loads its BLAS, so that `one_thread` finds it)
from joblib.externals.loky import process_executor
from threadpoolctl import ThreadpoolController

from rgbtdog_lib.store.errors import InputError, within
from rgbtdog_lib.store.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
_controller = cache(ThreadpoolController)
MOST_THREADS = 2  # their Python parts take turns, so more would mostly wait
WATCH_EVERY = 0.05  # seconds between a worker's looks at its parent
# joblib takes a worker that grows by 300 MB to be leaking. Ours may load torch and VGG-16 long after their first task.
MOST_GROWTH = 2 * 10**9  # bytes


def one_thread() -> Any:
    """A context for small matrices: faster, and the same to the last bit on any number of cores."""
    return _controller().limit(limits=1, user_api="blas")


def _alone(function: Callable[[Any], Any], item: Any) -> Any:
    with one_thread():
        return function(item)


def _start_worker(parent: int) -> None:
    """A worker dies with its parent. Else it would go on writing after a kill, beside the next run."""

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):  # Windows gives an orphan no new parent
            time.sleep(WATCH_EVERY)
        os._exit(1)

    process_executor._MAX_MEMORY_LEAK_SIZE = MOST_GROWTH
    threading.Thread(target=watch, daemon=True).start()


def mapped(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Yield the results in order. With a `label`, a progress bar shows in a terminal or a notebook."""
    within("jobs", 1 if jobs is None else jobs, 1, 1024)
    task = partial(_alone, function)
    if scheduler:
        results = _on_cluster(task, items, scheduler)
    else:
        workers = max(1, min(jobs or joblib.cpu_count(), len(items)))
        pool = joblib.Parallel(workers, return_as="generator", initializer=_start_worker, initargs=(os.getpid(),))
        results = pool(map(joblib.delayed(task), items))
    yield from progress(results, label, len(items)) if label else results


def threaded(function: Callable[..., Result], *items: Iterable[Any]) -> list[Result]:
    """As `map`, on threads: for short tasks that spend most of their time in compiled code."""
    with one_thread(), ThreadPoolExecutor(min(joblib.cpu_count(), MOST_THREADS)) as pool:
        return list(pool.map(function, *items))


def _on_cluster(task: Callable[[Any], Any], items: Sequence[Any], address: str) -> Iterator[Any]:
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there") from error
    with client:
        futures = client.map(task, items, pure=False)[::-1]
        while futures:
            yield futures.pop().result()
