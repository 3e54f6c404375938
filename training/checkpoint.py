"""The saved state of one stage of a training run."""

import hashlib
import os
import pkgutil
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from splatpilot.calib.errors import InputError
from splatpilot.training.network import Network
from splatpilot.training.recipe import Learning, Recipe

FORMAT_VERSION = 3
STAGES = ("perception", "planning", "reinforcement")


class Checkpoint(NamedTuple):
    recipe: Recipe
    stage: str
    rounds_done: int
    weights: dict[str, Any]
    optimisers: list[dict[str, Any]]
    parent: str  # the `digest` of the checkpoint that this stage started from, if any

    def save(self, path: Path) -> None:
        """Replace the file in one step, so that a kill leaves either the old one or the new."""
        partial, recipe = path.with_suffix(".partial"), self.recipe.model_dump(by_alias=True)
        with partial.open("wb") as file:
            torch.save({**self._asdict(), "recipe": recipe, "format": FORMAT_VERSION}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                version = saved.pop("format")
            except Exception as error:  # torch raises whatever its unpickler meets
                raise InputError(f"{path} is cut off or is not a splatpilot checkpoint") from error
        if version != FORMAT_VERSION:
            raise InputError(f"{path} has checkpoint format {version}; this release reads format {FORMAT_VERSION}")
        try:
            checkpoint = cls(**{**saved, "recipe": Recipe(**saved["recipe"])})
            STAGES.index(checkpoint.stage)
            checkpoint.network()
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} is not a checkpoint of this network") from error
        return checkpoint

    def network(self) -> Network:
        network = new_network(self.recipe)
        network.load_state_dict(self.weights)
        return network

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(weight.numpy().tobytes() for weight in self.weights.values())).hexdigest()

    @property
    def finished(self) -> bool:
        learning: Learning = getattr(self.recipe, self.stage)
        return self.rounds_done >= learning.rounds

    @property
    def trained_by(self) -> str:
        """Paths are left out, since a policy file travels."""
        private = {"scenes": {"folders"}, "imitation": {"sources"}}
        recipe = self.recipe.model_dump_json(by_alias=True, exclude=private)
        return f"splatpilot train, to round {self.rounds_done} of {self.stage}, with {recipe}"


def new_network(recipe: Recipe) -> Network:
    kind = named(recipe.network)
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise InputError(f"the network {recipe.network} must be a subclass of splatpilot.training.network.Network")
    return kind(recipe.lateral, recipe.longitudinal)


def named(name: str) -> Any:
    """A researcher's own class or function, from `module:name`."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot find {name}: {error}. Install its module, or put it on PYTHONPATH") from error
