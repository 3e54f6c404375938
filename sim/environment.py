"""Traffic scenes as a batched Gymnasium environment."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Mask, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.sim.evaluation.bicycle import BRISKEST, HARDEST_BRAKING, TIGHTEST, TOP_SPEED
from splatpilot.sim.evaluation.clip import Episode, Event
from splatpilot.sim.evaluation.traffic import traffic_clip, traffic_scene
from splatpilot.sim.roads import FIRST_TRAINING_SEED
from splatpilot.sim.scene import Scene
from splatpilot.sim.view import COMMANDS, PAST_S, VIEW

RATE = 10  # steps a second
PENALTIES = (Event.DYNAMIC_COLLISION, Event.STATIC_COLLISION, Event.POSITION, Event.HEADING)

Observations = dict[str, NDArray[Any]]


def training_scene(seed: int) -> Scene:
    return traffic_scene(FIRST_TRAINING_SEED + seed)


class DrivingEnv(VectorEnv[Observations, Floats, NDArray[Any]]):
    """Clips of 8 s at RATE. An action is a curvature in 1/m and an acceleration in m/s^2. An event costs -1.

    `scenes` makes a scene from a seed. `info["penalties"]` has the reward by PENALTIES, and `info["side"]` where the
    event was. A clip that has ended starts anew at its next step; without `autoreset` it stands still until `reset`.
    With a `margin`, a road user within so many metres of our nose, and as many again for each 10 m/s, counts as hit.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": RATE}  # type: ignore[misc]
    render_mode = "rgb_array"

    def __init__(
        self,
        num_envs: int = 8,
        scenes: Callable[[int], Scene] = training_scene,
        view: Camera = VIEW,
        autoreset: bool = True,
        margin: float = 0.0,
    ) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be at least 1, not {num_envs}")
        self.num_envs, self._scenes, self._view, self._autoreset = num_envs, scenes, view, autoreset
        self._margin = margin
        mode = AutoresetMode.NEXT_STEP if autoreset else AutoresetMode.DISABLED
        self.metadata = {**self.metadata, "autoreset_mode": mode}  # type: ignore[misc]
        picture = spaces.Box(0, 255, (view.height, view.width, 3), np.uint8)
        speed, command = spaces.Box(0, TOP_SPEED, ()), spaces.Discrete(len(COMMANDS))
        self.single_observation_space = spaces.Dict(picture=picture, past=picture, speed=speed, command=command)
        low, high = np.array([(-TIGHTEST, -HARDEST_BRAKING), (TIGHTEST, BRISKEST)], np.float32)
        self.single_action_space = spaces.Box(low, high)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.episodes: list[Episode] = []  # ground truth, for rewards and for scoring
        self._films: list[deque[Pixels]] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        self.episodes, self._films = map(list, zip(*(self._begin() for _ in range(self.num_envs)), strict=True))
        return self._observations(), {}

    def step(self, actions: Floats) -> tuple[Observations, Floats, Mask, Mask, dict[str, Any]]:
        if not self.episodes:
            raise InputError("call reset before step")
        if np.shape(actions) != (self.num_envs, 2):
            raise InputError(f"actions must have shape {(self.num_envs, 2)}, not {np.shape(actions)}")
        penalties = np.zeros((self.num_envs, len(PENALTIES)))
        driven = []
        for n, (episode, action) in enumerate(zip(self.episodes, np.asarray(actions, float).tolist(), strict=True)):
            if not episode.over:
                episode.advance(*action)
                driven.append(n)
                if episode.event:
                    penalties[n, PENALTIES.index(episode.event)] = -1
            elif self._autoreset:
                self.episodes[n], self._films[n] = self._begin()
        for n in driven:  # apart, since drawing pushes the driving out of the CPU's caches
            self._films[n].append(self.episodes[n].picture())
        terminated, over = np.array([(episode.event is not None, episode.over) for episode in self.episodes]).T
        info = {"penalties": penalties, "side": np.array([episode.side for episode in self.episodes])}
        return self._observations(), penalties.sum(axis=1), terminated, over & ~terminated, info

    def render(self) -> tuple[Pixels, ...]:
        return tuple(film[-1] for film in self._films)

    def _begin(self) -> tuple[Episode, deque[Pixels]]:
        scene = self._scenes(int(self.np_random.integers(2**63)))
        camera, clip = traffic_clip(scene, self._view, self.np_random, RATE)
        episode = Episode(scene, camera, replace(clip, margin=self._margin))
        film = [*episode.lead_in(PAST_S)[1], episode.picture()]
        return episode, deque(film, maxlen=len(film))

    def _observations(self) -> Observations:
        return {
            "picture": np.stack([film[-1] for film in self._films]),
            "past": np.stack([film[0] for film in self._films]),
            "speed": np.array([episode.speed for episode in self.episodes], np.float32),
            "command": np.array([COMMANDS.index(episode.command) for episode in self.episodes]),
        }
