"""What nodes remember, as JSON, so that a replay can take them up in the middle of a drive.

It walks their attributes, so a new one needs no code here. Only what has changed since the nodes were made is kept,
so a replay's own settings and gains hold. Restoring imports nothing, calls no constructor, and can supply no function.
"""

import json
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from opendbc.can import CANDefine, CANParser
from opendbc.car import structs

from splatpilot.calib.warp import Warp
from splatpilot.hardware.can_memory import parser_memory, recall_parser
from splatpilot.hardware.car import Car
from splatpilot.runtime.album import Album
from splatpilot.runtime.policy import Policy

OURS, THEIRS = "splatpilot.", ("opendbc.car", "opendbc.can.packer")
PLAIN = frozenset({type(None), bool, int, float, str})
UNCHANGING = (Policy, Warp, CANDefine, Album)
CAPNP_STRUCT = type(structs.CarState())
KIND = "@"
AS_NEW = ["as new"]  # stands for whatever a new node has in this place
MAX_BYTES = 2**20

Tree = Any  # a plain value, a list that begins with its tag, or an object's attributes in a dict


class NodeState:
    """Make it while the nodes are new."""

    def __init__(self, nodes: Sequence[object]) -> None:
        self._nodes = nodes
        self._modules: set[str] = set()  # that these nodes are built from
        self._cars: set[int] = set()
        self._new = self._describe_all()

    def capture(self) -> bytes:
        changes = [_changes(now, new) for now, new in zip(self._describe_all(), self._new, strict=True)]
        return json.dumps(changes, separators=(",", ":")).encode()

    def restore(self, captured: bytes) -> None:
        """Raises almost anything if it does not fit, and then leaves the nodes unfit for use."""
        if len(captured) > MAX_BYTES:
            raise ValueError("it is too large")
        for node, tree in zip(self._nodes, json.loads(captured), strict=True):
            if self._build(tree, node) is not node:
                raise ValueError("it is another node's")

    def _describe_all(self) -> list[Tree]:
        self._cars.clear()
        return [self._describe(node) for node in self._nodes]

    def _each(self, items: Any) -> list[Tree]:
        return [item if type(item) in PLAIN else self._describe(item) for item in items]

    def _describe(self, value: Any) -> Tree:
        kind = type(value)
        if kind in PLAIN:
            return value
        if kind in (list, tuple, set, frozenset):
            return [kind.__name__, self._each(value)]
        if kind is deque:
            return ["deque", self._each(value), value.maxlen]
        if isinstance(value, dict):
            return ["dict", self._each(value), self._each(value.values())]
        if kind in (bytes, bytearray):
            return ["bytes", value.hex()]
        if isinstance(value, np.ndarray | np.generic):
            return ["array" if kind is np.ndarray else "scalar", value.dtype.str, value.tolist()]
        if kind is Polynomial:
            return ["polynomial", *(part.tolist() for part in (value.coef, value.domain, value.window))]
        if kind is CANParser:
            return ["parser", parser_memory(value)]
        if kind is CAPNP_STRUCT and value.schema.node.id == structs.CarState.schema.node.id:
            return ["car state", value.to_dict()]
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> Tree:
        kind, name = type(value), _name(type(value))
        if not name.startswith((OURS, *THEIRS)) or isinstance(value, UNCHANGING):
            return AS_NEW
        if isinstance(value, Enum):
            return ["enum", name, value.name]
        if isinstance(value, tuple):
            return ["record", name, dict(zip(kind._fields, self._each(value), strict=True))]
        if kind is Car:
            if id(value) in self._cars:  # two nodes share it
                return AS_NEW
            self._cars.add(id(value))
        self._modules.add(kind.__module__)
        return {KIND: name} | dict(zip(vars(value), self._each(vars(value).values()), strict=True))

    def _build(self, tree: Tree, new: Any = None) -> Any:
        """The value that `tree` describes. Objects and dicts in `new` are filled in, and so stay shared."""
        match tree:
            case dict():
                return self._build_object(tree, new)
            case ["as new"]:
                return new
            case [("list" | "tuple" | "set" | "frozenset") as tag, items]:
                spare = list(new) if type(new) in (list, tuple) and len(new) == len(items) else [None] * len(items)
                return COLLECTIONS[tag](map(self._build, items, spare))
            case ["deque", items, most]:
                return deque(map(self._build, items), new.maxlen if isinstance(new, deque) else most)
            case ["dict", keys, values]:
                filled = new if isinstance(new, dict) else {}
                pairs = zip(map(self._build, keys), values, strict=True)
                items = {key: self._build(value, filled.get(key)) for key, value in pairs}
                filled.clear()
                filled.update(items)
                return filled
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case [("array" | "scalar") as tag, dtype, items] if np.dtype(dtype).kind in "biufc":
                return np.array(items, dtype) if tag == "array" else np.array(items, dtype)[()]
            case ["polynomial", *parts]:
                return Polynomial(*parts)
            case ["parser", memory] if isinstance(new, CANParser):
                recall_parser(new, memory)
                return new
            case ["car state", fields]:
                return structs.CarState.new_message(**fields)
            case ["enum", name, member] if issubclass(kind := _find(name), Enum):
                return kind[member]
            case ["record", name, fields] if issubclass(kind := _find(name), tuple):
                given = kind._field_defaults | {field: self._build(value) for field, value in fields.items()}
                return tuple.__new__(kind, [given[field] for field in kind._fields])
            case list():
                raise ValueError("it holds something unknown")
        return tree

    def _build_object(self, tree: dict[str, Tree], new: Any) -> Any:
        kind = _find(tree[KIND])
        frozen = is_dataclass(kind) and vars(kind)["__dataclass_params__"].frozen
        if not frozen and (kind.__module__ not in self._modules or issubclass(kind, Enum)):
            raise ValueError("it names a class that these nodes do not use")
        built = new if type(new) is kind and not frozen else object.__new__(kind)
        attributes = vars(built)
        attributes.update(vars(new) if type(new) is kind else {})
        for name in sorted(tree.keys() - {KIND}, key=lambda name: name == "_interface"):
            if kind is Car and name == "_interface":
                built.equip(0.0)  # what it has heard decides which interface it has
            attributes[name] = self._build(tree[name], attributes.get(name))
        return built


COLLECTIONS: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def _changes(now: Tree, new: Tree) -> Tree:
    """opendbc's objects are kept whole, because a car may swap them for others."""
    if not (isinstance(now, dict) and isinstance(new, dict) and now[KIND] == new[KIND] and now[KIND].startswith(OURS)):
        return now
    return {
        name: _changes(value, new.get(name))
        for name, value in now.items()
        if name == KIND or name not in new or isinstance(value, dict) or not _same(value, new[name])
    }


def _same(now: Tree, new: Tree) -> bool:
    return now is new or repr(now) == repr(new)  # which tells 0 from -0.0, and takes NaN for itself


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _find(name: str) -> Any:
    module, _, inner = name.partition(":")
    kind = vars(sys.modules[module])[inner]
    if not (isinstance(kind, type) and _name(kind).startswith((OURS, *THEIRS))):
        raise ValueError("it names something that is not one of our classes")
    return kind
