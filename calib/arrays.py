"""Names for the kinds of array that the project passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def between_columns(table: Floats, index: Floats) -> Floats:
    """`table[:, index]` for indices that need not be whole."""
    before = np.minimum(index.astype(int), table.shape[1] - 2)
    low, high = table.take(before, axis=1), table.take(before + 1, axis=1)
    share = index - before
    return np.asarray(low + (high - low) * share.reshape(share.shape + (1,) * (table.ndim - 2)))
