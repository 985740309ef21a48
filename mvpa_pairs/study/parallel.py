"""Subjects side by side: in processes on this machine, or on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from joblib import parallel_config

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.compute import start_tasks, usable_cores, worker_processes, workers_preparing
from mvpa_pairs.decoding._solver.svm import compile_exact_stage, compile_fast_stages
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.patterns import Patterns

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_TIMEOUT_S = 10
_WORKERS_START_S = 1.5


@dataclass(frozen=True)
class Workers:
    cores: int
    remote: bool = False
    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)

    def in_this_process(self, n_items: int) -> bool:
        return not self.remote and min(self.cores, n_items) <= 1

    def threads_each(self, n_items: int) -> int:
        """Cores are shared out, never oversubscribed. Dask gives each task one."""
        return 1 if self.remote else max(1, self.cores // max(1, n_items))

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], if_killed: Callable[[Item], Result]
    ) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, as it finishes. An item that kills its worker does not stop the others."""
        if self.in_this_process(len(items)):
            yield from ((item, function(item)) for item in items)
            return
        pending = dict(enumerate(items))
        try:
            for index, result in self._start(function, pending, len(items)):
                yield pending.pop(index), result
        except self.deaths:
            # The pool does not say whose work killed it, so the rest go one at a time.
            for index, item in pending.items():
                try:
                    [(_, result)] = self._start(function, {index: item}, len(items))
                except self.deaths:
                    result = if_killed(item)
                yield item, result

    def map_here_at_first(
        self, function: Callable[[Item], Result], items: Sequence[Item], if_killed: Callable[[Item], Result]
    ) -> Iterator[tuple[Item, Result]]:
        """As `map`, for work that may be over before workers could start. They get what is left after that long."""
        deadline, n_done = time.monotonic() + _WORKERS_START_S, 0
        while n_done < len(items) and not self.remote and time.monotonic() < deadline:
            yield items[n_done], function(items[n_done])
            n_done += 1
        yield from self.map(function, items[n_done:], if_killed) if n_done < len(items) else ()

    def _start(
        self, function: Callable[[Item], Result], items: dict[int, Item], n_items: int
    ) -> Iterator[tuple[int, Result]]:
        tasks = [partial(_numbered, function, index, item) for index, item in items.items()]
        return start_tasks(tasks, -1 if self.remote else min(self.cores, n_items), in_order=False)


def _numbered(function: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, function(item)


@contextmanager
def workers(n_jobs: int, scheduler: str | None = None) -> Iterator[Workers]:
    cores = usable_cores(n_jobs)
    if scheduler is None:
        with worker_processes():
            yield Workers(cores)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A scheduler needs Dask.", fix='In the checkout: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}: {error}", fix="Give the address that `dask scheduler` prints."
        ) from None
    # Workers of a queueing system can take hours to start.
    if not client.nthreads():
        logging.getLogger("mvpa_pairs").warning("Waiting for the Dask scheduler at %s to get a worker.", scheduler)
    with client, parallel_config("dask", wait_for_workers_timeout=float("inf")):
        yield Workers(cores, remote=True, deaths=(KilledWorker,))


def workers_compiling(n_workers: int) -> AbstractContextManager[None]:
    """During the block, two workers share the compiling. All others then load the kernels from the disk."""
    return workers_preparing([compile_fast_stages, _compile_the_rest], n_workers)


def _compile_the_rest() -> None:
    compile_exact_stage()
    design = PairDesign({"ab": ("a", "b"), "ac": ("a", "c")})
    measure_moments(Patterns(np.random.default_rng(0).normal(size=(3, 5, 4)), design.conditions), design)
