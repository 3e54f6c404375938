"""The last moment's pictures, so that the policy can see what moves."""

from collections import deque

from splatpilot.calib.arrays import Pixels
from splatpilot.runtime.correction import MAX_GAP

TOLERANCE = 0.2  # of the age that is wanted
CLOSEST_S = 0.02  # between two pictures that are both worth keeping


class Album:
    def __init__(self, age: float) -> None:
        self._age = age
        self._pictures: deque[tuple[float, Pixels]] = deque()

    def past(self, view: Pixels, t: float) -> Pixels | None:
        """Keep this picture, and return the one that is nearest to the age wanted, if any is near.

        A gap, or time that runs backwards, empties the album.
        """
        pictures, then = self._pictures, t - self._age
        if pictures and not 0 <= t - pictures[-1][0] <= MAX_GAP:
            pictures.clear()
        if self._age and (not pictures or t - pictures[-1][0] >= CLOSEST_S):
            pictures.append((t, view.copy()))
        while len(pictures) > 1 and abs(pictures[1][0] - then) <= abs(pictures[0][0] - then):
            pictures.popleft()
        return pictures[0][1] if pictures and abs(pictures[0][0] - then) <= TOLERANCE * self._age else None
