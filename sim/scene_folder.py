"""Scenes as folders: standard PLY files for the splats, one JSON file, and one file of arrays."""

import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.hardware.new_file import require_new
from splatpilot.sim.actors import Actors, Role
from splatpilot.sim.dashcam import Look
from splatpilot.sim.path import HumanPath, Timing, Waypoint
from splatpilot.sim.scene import MAP_FEATURES, Part, Scene
from splatpilot.sim.splats import Splats
from splatpilot.sim.view import COMMANDS
from splatpilot.sim.weather import Weather

FORMAT_VERSION = 1
INDEX, ARRAYS = "scene.json", "arrays.npz"
MAX_INDEX_BYTES, MAX_ARRAY_BYTES = 4 * 2**20, 512 * 2**20
SIDES = {1: "left", -1: "right"}

PlyName = Annotated[str, Field(pattern=r"^[\w-]+\.ply$")]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Size = Annotated[float, Field(ge=0, le=1e3)]


class Entry(BaseModel, frozen=True, ser_json_inf_nan="strings"):
    pass


class PartEntry(Entry, frozen=True):
    file: PlyName
    near: Size = 0.0
    far: float = Field(default=np.inf, gt=0)
    solid: bool = True


class ActorEntry(Entry, frozen=True):
    file: PlyName | None
    role: Literal["vehicle", "cyclist", "pedestrian", "obstacle", "trim"]
    box: tuple[Size, Size]


class Light(Entry, frozen=True):
    """The `Weather`, but for its sky."""

    sun_azimuth: Finite
    sun_elevation: Finite
    glare: Size
    shadow: Size
    ambient: tuple[Size, Size, Size]
    visibility: float = Field(gt=0, le=1e6)
    night: bool


class Index(Entry, frozen=True):
    format: int
    family: str = Field(default="", max_length=64)
    parts: list[PartEntry] = Field(min_length=1)
    actors: list[ActorEntry] = []
    route: list[tuple[Finite, Literal[COMMANDS]]] = []  # type: ignore[valid-type]
    exits: tuple[Finite, ...] = ()
    weather: Light
    look: Look = Look()


def save_scene(scene: Scene, folder: Path) -> None:
    require_new(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files: dict[Splats, str] = {}

    def file_of(splats: Splats, kind: str) -> str:
        if splats not in files:
            files[splats] = f"{kind}-{len(files)}.ply"
            splats.save(folder / files[splats])
        return files[splats]

    actors, path = scene.actors, scene.path
    index = Index(
        format=FORMAT_VERSION,
        family=scene.family,
        parts=[
            PartEntry(file=file_of(splats, "distant" if near else "standing"), near=near, far=far, solid=solid)
            for splats, near, far, solid in scene.parts
            if len(splats)
        ],
        actors=[
            ActorEntry(file=file_of(body, "actor") if len(body) else None, role=Role(role).name.lower(), box=box)  # type: ignore[arg-type]
            for body, role, box in zip(actors.bodies, actors.roles.tolist(), actors.boxes.tolist(), strict=True)
        ],
        route=list(path.route),
        exits=scene.exits,
        weather=Light(**{name: getattr(scene.weather, name) for name in Light.model_fields}),
        look=scene.look,
    )
    paths = {"path": path} | {SIDES[side]: other for side, other in scene.beside.items()}
    arrays = {name: np.column_stack([each.s, *each.waypoints]) for name, each in paths.items()}
    arrays |= {"timing": np.column_stack(path.timing), "times": actors.times, "tracks": actors.tracks}
    np.savez_compressed(folder / ARRAYS, allow_pickle=False, sky=scene.weather.sky, map=scene.map_points, **arrays)
    (folder / INDEX).write_text(index.model_dump_json(indent=1))  # last, so that half a scene is never taken for one


def find_scenes(folder: Path) -> list[Path]:
    """The folder itself if it is a scene, or else all that lie under it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if not (found := sorted(index.parent for index in folder.rglob(INDEX))):
        raise InputError(f"{folder} holds no scene: there is no {INDEX} in or under it")
    return found


def load_scene(folder: Path) -> Scene:
    index, arrays = _read_index(folder / INDEX), _Arrays(folder / ARRAYS)
    splats = {name: Splats.load(folder / name) for name in {entry.file for entry in index.parts + index.actors} if name}

    def path(name: str, timing: Timing | None = None) -> HumanPath:
        s, *columns = arrays.rising(name, 1 + len(Waypoint._fields)).T
        return HumanPath(s, Waypoint(*columns), timing, sorted(index.route))

    times = arrays.rising("times")
    actors = Actors(
        [splats[entry.file] if entry.file else Splats.join([]) for entry in index.actors],
        times,
        arrays.shaped("tracks", len(index.actors), len(times), 6),
        np.array([entry.box for entry in index.actors], float).reshape(-1, 2),
        np.array([Role[entry.role.upper()] for entry in index.actors], int),
    )
    map_points, sky = arrays.shaped("map", None, 3), arrays.shaped("sky", None, None, 3).astype(np.float32)
    if not (sky.size and np.isin(map_points[:, 2], range(len(MAP_FEATURES))).all()):
        raise InputError(f"{arrays.path}: the sky is empty, or the map has an unknown kind of line")
    if any(np.isnan(getattr(index.look, field.name)).any() for field in fields(Look)):
        raise InputError(f"{folder / INDEX}: look holds NaN")
    return Scene(
        [Part(splats[entry.file], entry.near, entry.far, entry.solid) for entry in index.parts],
        path("path", Timing(*arrays.rising("timing", 3).T)),
        {side: path(name) for side, name in SIDES.items() if name in arrays.named},
        index.exits,
        actors,
        Weather(sky, **dict(index.weather)),
        index.look,
        index.family,
        map_points,
    )


def _read_index(path: Path) -> Index:
    if path.stat().st_size > MAX_INDEX_BYTES:
        raise InputError(f"{path} is larger than {MAX_INDEX_BYTES >> 20} MB")

    class Versioned(BaseModel):
        format: int

    try:
        if (version := Versioned.model_validate_json(path.read_bytes()).format) != FORMAT_VERSION:
            raise InputError(f"{path} has scene format {version}; this release reads format {FORMAT_VERSION}")
        return Index.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}") from error


class _Arrays:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with np.load(path) as file:
                if sum(member.file_size for member in file.zip.infolist()) > MAX_ARRAY_BYTES:
                    raise InputError(f"{path} unpacks to more than {MAX_ARRAY_BYTES >> 20} MB")
                self.named = {name: np.asarray(file[name], float) for name in file}
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, TypeError, EOFError, MemoryError) as error:
            raise InputError(f"{path} is cut off or is not a NumPy archive of numbers") from error

    def shaped(self, name: str, *shape: int | None) -> Floats:
        array = self.named.get(name, np.array(np.nan))
        fits = array.ndim == len(shape) and all(a in (None, b) for a, b in zip(shape, array.shape, strict=True))
        if not (fits and np.isfinite(array).all()):
            raise InputError(f"{self.path} must hold {name}: finite numbers of shape {shape}".replace("None", "any"))
        return array

    def rising(self, name: str, *columns: int) -> Floats:
        array = self.shaped(name, None, *columns)
        if len(array) < 2 or not (np.diff(array.reshape(len(array), -1)[:, 0]) > 0).all():
            raise InputError(f"{self.path}: {name} must have two rows or more, and its first column must rise")
        return array
