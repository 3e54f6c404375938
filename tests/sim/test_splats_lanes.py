"""Each compiled vector operation against its NumPy twin."""

import numba
import numpy as np

from splatpilot.sim.splats.jit import OPTIONS
from splatpilot.sim.splats.lanes import (
    LANES,
    aligned,
    any_of,
    as_integers,
    at_least,
    at_most,
    floor,
    load,
    load_records,
    prefetch,
    spread,
    sqrt,
    store,
    store_records,
    sums,
    where,
)


def exercise(numbers, records, flat):
    prefetch(numbers, 1)
    a, b, gaps = load(numbers, 1), load(numbers, 20), load(numbers, 40)
    plain = a + b, 2 - a, a * 0.5, a / b, sqrt(a * a), floor(a), spread(3), as_integers(floor(b * b))
    limits = at_least(gaps, a), at_most(gaps, 1), where(a < b, a, 0), where(a <= 0, 1, b)
    masks = where(gaps > a, 1, 0), where(gaps >= gaps, 1, 0), where((a > 0) & (b > 0), a, b), b
    store_records(records, 1, plain + limits + masks)
    fields = load_records(records, 1)
    store(flat, 20, sums((fields[5], fields[6], fields[12])) + fields[15])
    store(flat, 3, a)
    return any_of(a > 1), any_of(a > 99)


def test_compiled_operations_match_numpy():
    numbers = np.random.default_rng(0).uniform(-9, 9, 60).astype(np.float32)
    numbers[42:46] = np.nan
    results = []
    for function in (exercise, numba.njit(exercise, **OPTIONS)):
        records, flat = np.zeros(LANES + 2, ",".join(["f4"] * LANES)), np.zeros(40, np.float32)
        assert function(numbers, records, flat) == (True, False)
        results.append(records.tobytes() + flat.tobytes())
    assert results[0] == results[1]


def test_aligned_arrays_start_on_a_cache_line():
    assert all(aligned((length, 3), np.float32).ctypes.data % 64 == 0 for length in range(1, 20))
