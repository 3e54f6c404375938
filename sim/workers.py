"""A pool of worker processes, one for each core, that never outlives its parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import TypeVar

import cv2

from splatpilot.sim.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def worker_pool(start: str = "spawn") -> Iterator[ProcessPoolExecutor]:
    cores, threads = len(os.sched_getaffinity(0)), cv2.getNumThreads()
    cv2.setNumThreads(1)  # a forked worker would wait for ever on OpenCV's threads, which it does not inherit
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context(start), initializer=_start)
    try:
        yield pool
    except BrokenExecutor as error:
        raise ChildProcessError("a worker process was killed, perhaps for lack of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(threads)


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], advance: Progress) -> list[Result]:
    results = []
    with worker_pool() as pool:
        for result in pool.map(function, items):
            results.append(result)
            advance(len(results), len(items))
    return results


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    cv2.setNumThreads(1)
    threading.Thread(target=_exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _exit_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)
