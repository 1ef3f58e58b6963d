"""Running blocks of array work side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

# Past this, a pass over memory gains nothing from more threads.
_MOST_THREADS = 8


class _Blas:
    """BLAS's threads, which belong to the whole process: the first caller to arrive limits them,
    and the last to leave restores them."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self.lock = Lock()
        self.callers = 0
        self.allowed: list[int] = []

    def give(self, counts: Sequence[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=True):
            library.set_num_threads(count)


_blas = cache(_Blas)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Keep BLAS on one thread, since on small matrices its threads cost more than they give.

    Yields how many it was allowed, so that `OMP_NUM_THREADS` and joblib's limits hold for us too.
    """
    blas = _blas()
    with blas.lock:
        if not blas.callers:
            blas.allowed = [library.num_threads for library in blas.libraries]
            blas.give([1] * len(blas.allowed))
        blas.callers += 1
    try:
        yield min([*blas.allowed, os.cpu_count() or 1, _MOST_THREADS])
    finally:
        with blas.lock:
            blas.callers -= 1
            if not blas.callers:
                blas.give(blas.allowed)


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map` on threads, in order, holding only a few results at a time."""
    if len(tasks) < 2:
        yield from map(work, tasks)
        return
    with serial_blas() as threads, ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
