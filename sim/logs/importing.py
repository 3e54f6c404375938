"""Any recording as one of our routes."""

from pathlib import Path
from typing import Any

from splatpilot.calib.errors import InputError
from splatpilot.sim.logs.output import staged
from splatpilot.sim.logs.tables import WHOLE, Span
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.own import OwnRoute, recognises, save
from splatpilot.sim.sources.route import Route


def import_route(source: Route, out: Path, span: Span = WHOLE, progress: Progress = quietly) -> dict[str, Any]:
    span.check(source)
    with staged(out) as draft:
        save(source, draft, None, *span, progress)
        if not recognises(draft):
            raise InputError(f"{source.path} has nothing to import in that span")
        route = OwnRoute(draft)
    return {
        "out": str(out),
        "kind": source.kind,
        "seconds": round(route.seconds, 3),
        "topics": list(route.topics),
        "truncated": source.truncated,
    }
