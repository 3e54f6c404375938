"""The settings of a training run: a preset, and whatever a TOML file changes in it. docs/training.md explains them."""

import math
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from splatpilot.hardware.toml_file import read_toml
from splatpilot.sim.traffic import ALL_FAMILIES
from splatpilot.training.actions import Grid
from splatpilot.training.settings import Section

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
BASE = "two-cores"
PLACES_PER_JOB = 4  # of rollouts, so that the network sees enough clips at once to run well

Count = Annotated[int, Field(ge=1, le=1_000_000)]
Few = Annotated[int, Field(ge=0, le=4096)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Name = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]  # module:attribute
Penalty = Literal["dynamic", "static", "position", "heading"]


class Scenes(Section, frozen=True):
    takes: Annotated[int, Field(ge=1, le=64)]
    folders: list[str]
    folder_share: Share
    families: dict[str, Weight]

    @field_validator("families")
    @classmethod
    def _known(cls, families: dict[str, float]) -> dict[str, float]:
        if unknown := families.keys() - ALL_FAMILIES.keys():
            raise ValueError(f"unknown family {min(unknown)}; the families are {', '.join(ALL_FAMILIES)}")
        if not any(share for family, share in families.items() if family != "cruising"):
            raise ValueError("some family besides cruising must have a share")
        return families


class Imitation(Section, frozen=True):
    focal: Annotated[float, Field(ge=0, le=10)]
    focal_weight: Weight
    distance_weight: Weight
    map_dropout: Share
    recovery: bool
    sources: list[str]
    source_stretches: Annotated[int, Field(ge=1, le=4096)]

    @model_validator(mode="after")
    def _teaches_actions(self) -> Self:
        if not self.focal_weight + self.distance_weight:
            raise ValueError("focal_weight and distance_weight cannot both be 0, or no action would be learned")
        return self


class Learning(Section, frozen=True):
    rounds: Count
    places: Annotated[int, Field(ge=1, le=4096)]
    batch: Annotated[int, Field(ge=2, le=4096)]
    optimiser: Literal["muon", "adamw"]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    weight_decay: Share
    decay: Literal["linear", "cosine"]


class Supervised(Learning, frozen=True):
    passes: Annotated[int, Field(ge=1, le=100)]


class Perception(Supervised, frozen=True):
    lookout_places: Annotated[int, Field(ge=1, le=4096)]
    lookout_window: Count


class Planning(Supervised, frozen=True):
    roads: Few
    pictures: Annotated[int, Field(ge=1, le=256)]
    exit_share: Share


class Reinforcement(Learning, frozen=True):
    schedule: Annotated[list[Literal["RL", "IL"]], Field(min_length=1, max_length=100)]
    encoder_learns: bool
    window: Count
    updates: Count
    demonstration_places: Annotated[int, Field(ge=1, le=4096)]
    demonstration_roads: Few
    demonstration_window: Count
    imitation_batch: Annotated[int, Field(ge=2, le=4096)]
    gamma: Share
    lambda_: Share = Field(alias="lambda")
    lateral_clip: Share
    longitudinal_clip: Share
    margin: Annotated[float, Field(ge=0, le=5)]
    rewards: list[Penalty]
    auxiliary: list[Penalty]
    extra_rewards: list[Name]
    ppo_weight: Weight
    auxiliary_weight: Weight
    value_weight: Weight
    smoothness_weight: Weight
    steering_rate: Share
    imitation_learning_rate: Annotated[float, Field(gt=0, le=1)]  # of the arms that `ablate` trains by imitation alone

    @property
    def jobs(self) -> int:
        return math.ceil(self.places / PLACES_PER_JOB)


class Recipe(Section, frozen=True):
    preset: str
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    network: Name
    correction: bool
    lateral: Grid
    longitudinal: Grid
    scenes: Scenes
    imitation: Imitation
    perception: Perception
    planning: Planning
    reinforcement: Reinforcement

    @model_validator(mode="before")
    @classmethod
    def _on_a_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        preset = overlaid({"preset": BASE}, given)["preset"]
        if not isinstance(preset, str) or preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        tables = [tomllib.loads(PRESETS[name].read_text()) for name in (BASE, preset)]
        return overlaid({"preset": preset}, *tables, given)

    @field_validator("lateral")
    @classmethod
    def _relative(cls, grid: Grid) -> Grid:
        if grid.absolute:
            raise ValueError("only the longitudinal bins can be absolute")
        return grid

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """Folders and sources in the file are relative to it. With no file, it is the default preset."""
        if path is None:
            return cls.model_validate({})
        recipe, beside = read_toml(path, cls), path.absolute().parent
        folders, sources = (
            [str(beside / os.path.expanduser(name)) for name in names]  # noqa: PTH111 (Path's raises for a stranger)
            for names in (recipe.scenes.folders, recipe.imitation.sources)
        )
        return recipe.changed(scenes={"folders": folders}, imitation={"sources": sources})

    @property
    def leaves_the_path(self) -> bool:
        """Whether imitation's pictures are also taken from beside the human's path."""
        return self.correction or self.imitation.recovery

    def changed(self, **tables: Any) -> Self:
        return self.model_validate(overlaid(self.model_dump(by_alias=True), tables))

    @property
    def meaning(self) -> dict[str, object]:
        """What stage 2's weights depend on for their meaning, and so what stage 3 cannot change."""
        shared = {key: getattr(self, key) for key in ("network", "correction", "lateral", "longitudinal")}
        return shared | {"imitation.recovery": self.imitation.recovery}


def overlaid(*layers: dict[str, Any]) -> dict[str, Any]:
    """Nested tables, with each one's values over those before it. The letter case of keys does not matter."""
    merged: dict[str, Any] = {}
    for layer in layers:
        if len({key.lower() for key in layer}) < len(layer):
            raise ValueError("a key is given twice, in different letter case")
        for key, value in layer.items():
            below = merged.get(key.lower())
            merged[key.lower()] = (
                overlaid(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
            )
    return merged
