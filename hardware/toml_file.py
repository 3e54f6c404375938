"""Reads a TOML file that a person wrote."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from splatpilot.calib.errors import InputError

MAX_BYTES = 64 * 1024
HINTS = {  # by what the line at fault looks like
    r"=\s*[-+]?\d+,\d": "write decimals with a point",
    r"=\s*(?!true|false)(?i:true|false|yes|no|on|off)\b": "write true or false, in lower case",
    "[\u201c\u201d\u201e\u2018\u2019]": "use straight quotes",
    "[\xa0\u202f]": "replace its no-break space by a plain one",
    r"=\s*[-+]?[\d.]+\s*[a-zA-Z\xb0]": "leave out the unit, which the key names",
    r"=\s*[a-zA-Z/]": "put text in quotes",
    r"^[^=\[]*$": "a line is `key = value`, a [table], or a comment after #",
}

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path, model: type[Model]) -> Model:
    """Whatever is wrong with the file becomes one line that names it, the key and the cause."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 10} kB, so it is not a file of settings")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not UTF-8 TOML: {error}{_hint(error, text)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not UTF-8 TOML: {error}") from error
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error, model)}") from error


def _hint(error: tomllib.TOMLDecodeError, text: str) -> str:
    place = re.search(r"at line (\d+)", str(error))  # or else it is at the end
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    hint = next((f"; {hint}" for pattern, hint in HINTS.items() if re.search(pattern, line)), "")
    return f": {line.strip()[:60]!r}{hint}"


def _explain(error: ValidationError, model: Any) -> str:
    # A misspelt key is also a missing one, and the spelling is what to show.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(part) for part in first["loc"]]
    cause = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        for table in place[:-1]:
            model = model.model_fields[table].annotation
        keys = (field.alias or name for name, field in model.model_fields.items())
        cause = f"unknown key; the keys are {', '.join(keys)}"
    elif first["type"] == "model_type":
        cause = f"this should be a table, headed [{'.'.join(place)}]"
    return f"{'.'.join(place)}: {cause}" if place else cause
