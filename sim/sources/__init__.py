"""One reader for every kind of recording."""

from splatpilot.sim.sources.finding import find_routes, open_route

__all__ = ["find_routes", "open_route"]
