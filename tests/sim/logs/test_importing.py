import pytest
from array_route import ArrayRoute, drive_tables

from splatpilot import InputError
from splatpilot.sim.logs.diff import Rules, diff
from splatpilot.sim.logs.importing import import_route
from splatpilot.sim.logs.tables import Span
from splatpilot.sim.sources import open_route


def test_an_imported_route_holds_exactly_what_its_source_did(tmp_path):
    source = ArrayRoute(3, "TOYOTA_RAV4", **drive_tables())
    import_route(source, tmp_path / "route")
    route = open_route(tmp_path / "route")
    assert (route.kind, route.car, route.truncated) == ("splatpilot", "TOYOTA_RAV4", False)
    assert diff(source, route, Rules(exact=True)).same
    with pytest.raises(InputError, match="exists already"):
        import_route(source, tmp_path / "route")


def test_pictures_survive_an_import(shared_data, tmp_path):
    source = open_route(shared_data / "kitti-odometry")
    assert import_route(source, tmp_path / "route", Span(0, 0.45))["seconds"] == pytest.approx(0.4)
    assert diff(source, open_route(tmp_path / "route"), span=Span(0, 0.45)).same


def test_an_empty_span_leaves_nothing_behind(tmp_path):
    with pytest.raises(InputError, match="nothing to import"):
        import_route(ArrayRoute(**drive_tables()), tmp_path / "route", Span(1.002, 1.003))
    assert not list(tmp_path.iterdir())
