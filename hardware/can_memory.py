"""What one of opendbc's CAN parsers has learned, as plain lists. All else in it follows from its DBC file."""

from typing import Any

LEARNED = ("frequency", "timeout_threshold", "counter", "counter_fail", "first_seen_nanos")
CLOCKS = ("can_invalid_cnt", "last_nonempty_nanos", "_last_update_nanos")


def parser_memory(parser: Any) -> list[Any]:
    messages = []
    for address, state in parser.message_states.items():
        # Once it knows a message's rate, it reads only the last of its 500 arrival times.
        arrivals = [state.timestamps[-1]] if state.frequency and state.timestamps else list(state.timestamps)
        stamp = next(iter(parser.ts_nanos[address].values()), 0)
        values = list(parser.vl[address].values())
        messages.append([address, values, stamp, arrivals, [getattr(state, name) for name in LEARNED]])
    return [messages, [getattr(parser, name) for name in CLOCKS]]


def recall_parser(parser: Any, memory: list[Any]) -> None:
    messages, clocks = memory
    vars(parser).update(zip(CLOCKS, clocks, strict=True))
    for address, values, stamp, arrivals, learned in messages:
        signals = parser.vl[address]  # which subscribes to the message
        signals.update(zip(list(signals), values, strict=True))
        parser.ts_nanos[address].update(dict.fromkeys(signals, stamp))
        state = parser.message_states[address]
        state.timestamps.clear()
        state.timestamps.extend(arrivals)
        vars(state).update(zip(LEARNED, learned, strict=True))
