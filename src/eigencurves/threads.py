"""Running blocks of array work side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

# Past this, a pass over memory gains nothing from more threads.
_MOST_THREADS = 8


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def serial_blas() -> AbstractContextManager[Any]:
    """Keep BLAS on one thread."""
    return _blas().limit(limits=1)


def blas_for(size: int) -> AbstractContextManager[Any]:
    """Keep BLAS on one thread for small matrices, where its threads cost more than they give."""
    return serial_blas() if size < 1000 else nullcontext()


def thread_count() -> int:
    """As many threads as BLAS may use, so that `OMP_NUM_THREADS` and joblib's limits hold."""
    allowed = [library.num_threads for library in _blas().lib_controllers]
    return min(*allowed, os.cpu_count() or 1, _MOST_THREADS)


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map` on threads, in order, holding only a few results at a time."""
    threads = min(thread_count(), len(tasks)) if len(tasks) > 1 else 1
    if threads == 1:
        yield from map(work, tasks)
        return
    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
