"""A recording's pictures, thinned to the rate that the pilot takes and made ready in another thread."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from splatpilot.calib.arrays import Pixels

MIN_FRAME_GAP = 0.9 / 30  # s: the pilot takes up to 30 Hz, and timestamps jitter
READ_AHEAD = 3  # items

Item = TypeVar("Item")


class Picture(NamedTuple):
    time: float
    rgb: Pixels
    due: bool  # for the model, or else it came too soon after the last


def thinned(pictures: Iterable[tuple[float, Pixels]]) -> Iterator[Picture]:
    last = -math.inf
    for now, rgb in pictures:
        if due := now - last >= MIN_FRAME_GAP:
            last = now
        yield Picture(now, rgb, due)


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make the next few items in another thread. Close this before whatever they are read from."""
    with ThreadPoolExecutor(1) as thread:
        waiting = deque(thread.submit(next, items, None) for _ in range(READ_AHEAD))
        try:
            while (item := waiting.popleft().result()) is not None:
                waiting.append(thread.submit(next, items, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
