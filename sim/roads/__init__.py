"""Roads generated from a seed, as splat scenes."""

from splatpilot.calib.errors import InputError
from splatpilot.sim.roads.kinds import KINDS
from splatpilot.sim.roads.road import MAX_SECONDS, Road
from splatpilot.sim.scene import Scene

__all__ = ["FIRST_SAVED_SEED", "FIRST_TRAINING_SEED", "KINDS", "Road", "generate_road"]

# `drive` and `eval` take seeds below both of these, so what they drive is never trained on, nor saved for training.
FIRST_SAVED_SEED, FIRST_TRAINING_SEED = 2**40, 2**64


def generate_road(
    kind: str,
    seed: int,
    seconds: float = 60.0,
    *,
    speed: float | None = None,
    hardest_bend: float = 1.5,
    exit_at: float | None = None,
) -> Scene:
    """A road that takes `seconds` to drive, with bends that reach `hardest_bend` m/s^2 both ways within a minute.

    `speed` replaces the speeds that are usual for the kind, and the bends tighten or open to suit. `exit_at` puts
    the road's only turning that many metres along it, as an exit from the driven lane.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"a generated road lasts up to {MAX_SECONDS:.0f} s, not {seconds}")
    return Road(kind, seed, seconds, speed, hardest_bend, exit_at).scene()
