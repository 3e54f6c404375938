"""Rewards beyond RAD's four penalties, for a recipe's `extra_rewards`. Each gives a lateral and a longitudinal one."""

from splatpilot.sim.evaluation.clip import Episode

DAWDLING = 0.03  # for each step of standing while the human drove on
WALKING = 3.0  # m/s


def keep_up(episode: Episode) -> tuple[float, float]:
    """With penalties alone, a car that stands still is faultless."""
    humans = float(episode.scene.path.speed_at(episode.time))
    return 0.0, -DAWDLING * max(humans - episode.speed, 0.0) / max(humans, WALKING)
