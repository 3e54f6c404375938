"""What all tables of a recipe have in common."""

from pydantic import BaseModel


class Section(BaseModel, frozen=True, extra="forbid", strict=True, allow_inf_nan=False):
    pass
