"""Compiled kernels, and the threads that run them."""

import atexit
import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mvpa_pairs.errors import InputError
from mvpa_pairs.provenance import source_digest

if TYPE_CHECKING:
    import numpy as np

_CACHE_LINE_BYTES = 64
_SMALL_TASKS_WORTH_A_WORKER = 50

# glibc hands freed memory back to the system unless it has once freed a larger block. The arrays of each run or block
# of voxels would be paged in anew, which takes up to a fifth of the time. This block is never touched.
bytes(30_000_000)

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[int, int], None]
"""Called with the amount of work done and the total."""


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba.njit, free of the GIL and cached on disk."""
    import numba

    def compile_lazily(function: Callable[..., Any]) -> Any:
        # numba looks only at the function's own file, and would keep code that it inlined from an older neighbour.
        # It names the cache after the function, so each state of the folder gets its own.
        function.__qualname__ += f"_{source_digest(Path(function.__code__.co_filename).parent)[:12]}"
        compiled: Any = numba.njit(nogil=True, **options)(function)
        # In a container, both the install and the home folder can be read-only.
        with suppress(RuntimeError):
            compiled.enable_caching()
        return compiled

    return compile_lazily


def zeros_on_cache_lines(size: int) -> "np.ndarray":
    """float32[size] that starts at a cache line, so that no vector that a kernel loads straddles two."""
    import numpy as np

    spare = np.zeros(size + _CACHE_LINE_BYTES, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE_BYTES // spare.itemsize :][:size]


def usable_cores(n_jobs: int = -1) -> int:
    """`n_jobs`, capped at the cores that this job was given. -1 asks for all of them."""
    import joblib

    if not isinstance(n_jobs, Integral) or (n_jobs < 1 and n_jobs != -1):
        raise InputError(f"n_jobs is {n_jobs}.", fix="Give a positive number, or -1 for every core.")
    given = joblib.cpu_count()
    # SLURM does not bind jobs to their cores on every cluster.
    if (allotted := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")).isdecimal():
        given = max(1, min(given, int(allotted)))
    return given if n_jobs == -1 else min(n_jobs, given)


@contextmanager
def worker_processes() -> Iterator[None]:
    """Within this, joblib's workers are processes with one BLAS thread, which end when this process does."""
    from joblib import parallel_config

    options = {"inner_max_num_threads": 1, "max_nbytes": None, "initializer": _start_worker, "initargs": (os.getpid(),)}
    with parallel_config("loky", **options), warnings.catch_warnings():
        # Between two tasks, joblib replaces a worker whose memory has grown. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        yield


def start_tasks(tasks: Iterable[Callable[[], Result]], n_workers: int, in_order: bool = True) -> Iterator[Result]:
    """Hand tasks to the workers of the enclosing block, and give their results. With one worker they run here."""
    from joblib import Parallel, delayed

    order = "generator" if in_order else "generator_unordered"
    return Parallel(n_workers, return_as=order, batch_size=1, pre_dispatch="all")(delayed(task)() for task in tasks)


def workers_importing(module: str, n_workers: int) -> AbstractContextManager[None]:
    """While the block keeps this process busy, the workers of a later job import the module that it will need."""
    return workers_preparing([partial(_load, module)] * n_workers, n_workers)


@contextmanager
def workers_preparing(tasks: Sequence[Callable[[], None]], n_workers: int) -> Iterator[None]:
    """Start tasks that spare a later job some time, and wait for them after the block, unless that fails."""
    if n_workers < 2:
        yield
        return
    with worker_processes():
        started = start_tasks(tasks, n_workers)
    # To cancel them after an error would make joblib kill its workers, at times with a traceback.
    collector = ThreadPoolExecutor(1)
    finished = collector.submit(list, started)
    collector.shutdown(wait=False)
    with warnings.catch_warnings():
        # A job that needs another number of workers waits for the tasks, which does no harm.
        warnings.filterwarnings("ignore", "Trying to resize an executor")
        yield
    # The job that lost a worker reports it.
    with suppress(BrokenExecutor):
        finished.result()


def _load(module: str) -> None:
    import_module(module)


def collect_garbage_seldom() -> None:
    """For a process of our own. Python would search all that was imported for garbage, often, and again at exit."""
    gc.set_threshold(20_000, 3, 3)
    atexit.register(gc.freeze)


def _start_worker(parent: int) -> None:
    collect_garbage_seldom()
    _end_with(parent)


def _end_with(parent: int) -> None:
    """A scheduler's signal may reach the command alone, and its workers would go on writing results."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            command = psutil.Process(parent)
            while command.is_running() and command.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int = 1, progress: Progress | None = None
) -> list[Result]:
    """`function` of each item, in order. BLAS gets one thread, so that results do not depend on `n_jobs`."""
    n_threads = 1 if n_jobs == 1 else usable_cores(n_jobs)
    results = []
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        for result in (pool.map if min(n_threads, len(items)) > 1 else map)(function, items):
            results.append(result)
            if progress:
                progress(len(results), len(items))
    return results


def map_processes(function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int = 1) -> Iterator[Result]:
    """As `map_threads`, for work on small arrays, at which threads would take turns. Workers take a second to start."""
    n_workers = 1 if n_jobs == 1 else max(1, min(usable_cores(n_jobs), len(items)))
    with one_blas_thread(), worker_processes():
        yield from start_tasks((partial(function, item) for item in items), n_workers)


def workers_for(n_items: int, n_jobs: int, worth_one: int | None = None) -> int:
    """As many processes as are worth starting. By default an item takes milliseconds, as a fit or a parcel does."""
    return (
        1 if n_jobs == 1 else max(1, min(usable_cores(n_jobs), n_items // (worth_one or _SMALL_TASKS_WORTH_A_WORKER)))
    )


def even_shares(items: Sequence[Item], n_shares: int) -> list[Sequence[Item]]:
    """The items in their order, cut into stretches of about one length."""
    return [items[share * len(items) // n_shares : (share + 1) * len(items) // n_shares] for share in range(n_shares)]


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS sums in another order with more threads, and would take cores that are shared out already."""
    pools = _thread_pools(len(sys.modules))
    return nullcontext() if all(pool.num_threads == 1 for pool in pools.lib_controllers) else pools.limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(n_modules_loaded: int) -> Any:
    """Finding the loaded libraries takes milliseconds, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
