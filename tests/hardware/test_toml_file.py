import pytest
from pydantic import BaseModel

from splatpilot import InputError
from splatpilot.hardware.toml_file import read_toml


class Mount(BaseModel):
    height_m: float


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end_and_a_byte_order_mark_are_read(tmp_path, end):
    (tmp_path / "a.toml").write_bytes(f"\ufeff# H\xf6he{end}height_m = 1.3{end}".encode())
    assert read_toml(tmp_path / "a.toml", Mount).height_m == 1.3


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("height_m = 1,3", "decimals with a point"),
        ("height_m = 1.3 m", "leave out the unit"),
        ("steer = True", "lower case"),
        ("device = /dev/video0", "in quotes"),
        ("device = \u201cfront\u201d", "straight quotes"),
        ("My settings", "a comment after #"),
    ],
)
def test_a_line_that_is_not_toml_is_shown_with_its_fix(tmp_path, line, hint):
    (tmp_path / "a.toml").write_text(f"# mount\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=f"line 2.*'{line}'; .*{hint}"):
        read_toml(tmp_path / "a.toml", Mount)
