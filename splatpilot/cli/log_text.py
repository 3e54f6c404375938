"""How the `log` commands word their results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splatpilot.sim.logs.diff import Comparison, Difference
    from splatpilot.sim.logs.events import Event


def event_json(event: "Event") -> dict[str, Any]:
    times = {"start_s": round(event.start, 3), "stop_s": round(event.stop, 3)}
    return times | {"text": event.text} | ({"level": event.level} if event.level else {})


def print_events(facts: Mapping[str, Any], events: Sequence["Event"]) -> None:
    engaged = sum(event.stop - event.start for event in events if event.kind == "engagement")
    worded = {
        "seconds": f"{facts['seconds']:.1f}" + (f", {engaged:.1f} of them engaged" if engaged else ""),
        "camera": facts["camera"] or "none",
        "truncated": "yes" if facts["truncated"] else "no",
        "rows": ", ".join(f"{topic} {count}" for topic, count in facts["rows"].items()),
    }
    _table((name, "unknown" if value is None else str(value)) for name, value in {**facts, **worded}.items())
    if events:
        print()
        rows = [(*_when(event.start, event.stop), event.level or event.kind, event.text) for event in events]
        _table([("at", "for", "event", ""), *rows], numbers=2)


def print_findings(result: Mapping[str, Any]) -> None:
    for hit in result["hits"]:
        at, lasting = _when(hit["start_s"], hit["stop_s"])
        words = f"{hit.get('level', hit['kind'])} at {at}" + (lasting and f" for {lasting}")
        _say(words + (hit["text"] and f": {hit['text']}"))
        _say(f"    {hit['command']}")
    for one in result["unreadable"]:
        _say(f"unreadable: {one['cause'] if one['source'] in one['cause'] else ': '.join(one.values())}")
    for source in result["truncated"]:
        _say(f"truncated: {source}")
    for one in result["lacking"]:
        _say(f"without {', '.join(one['signals'])}: {one['source']}")
    print(f"{_counted(len(result['hits']), 'hit')} in {_counted(result['searched'], 'recording')}")


def print_comparison(comparison: "Comparison", exact: bool, truncated: Sequence[str]) -> None:
    if not comparison.same:
        heading = ("from", "to", "rows", "signal", "largest", "at first")
        _table([heading, *map(_difference, comparison.differences)], numbers=3)
    for source in truncated:
        _say(f"truncated: {source}")
    verdict = ("identical" if exact else "same within tolerance") if comparison.same else "different"
    print(f"{verdict}: {_counted(comparison.signals, 'signal')} compared")


def _difference(found: "Difference") -> tuple[str, ...]:
    largest = f"{found.largest:.3g} at {found.largest_at:.2f} s" if found.largest else ""
    first = (
        found.kind
        if found.kind != "values"
        else ""
        if found.a is None
        else f"{found.a or '(none)'} -> {found.b or '(none)'}"
    )
    return f"{found.start:.2f} s", f"{found.stop:.2f} s", str(found.rows), found.signal, largest, first


def _when(start: float, stop: float) -> tuple[str, str]:
    return f"{start:.2f} s", f"{stop - start:.2f} s" if stop > start else ""


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _table(rows: Iterable[Sequence[str]], numbers: int = 0) -> None:
    """The first `numbers` columns align to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{'>' if index < numbers else '<'}{widths[index]}}" for index, cell in enumerate(row))
        _say("  ".join(cells).rstrip())


def _say(line: str) -> None:
    """A stranger's recording must not send the terminal its control codes."""
    print("".join(letter if letter.isprintable() else "?" for letter in line))
