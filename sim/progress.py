"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[float, float], None]  # called with the work done, and the total


def quietly(done: float, total: float) -> None:
    """Progress that nobody watches."""
