"""Keeps what names a car or a place out of an export."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from opendbc import DBC_PATH, get_generated_dbcs

from splatpilot.hardware.platforms import PLATFORMS, car_params
from splatpilot.sim.logs.dbc import ADDRESS_BITS, MAX_SHORT_ADDRESS, by_message, messages_on
from splatpilot.sim.logs.tables import CAN_TOPICS, Span, pieces
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, Piece

PLACE_TOPICS = ("gps", "pose")  # a track's shape and heading find it on a map, even without coordinates
PRIVATE_NAME = re.compile(  # of a message or a signal
    r"(\b|_)VIN(\b|_|\d|Part)|VehIdN|chassis_number|Immobili|Geheimnis|Serial(Num|Id)"
    r"|GGCC"  # Ford's configuration, which begins with the VIN
    r"|(?i:(\b|_)location)|Loc(Latt|Long)"
    r"|(?i:gps|gnss|latitude|longitude(?!_?acc))|PsngSys|\bPSD_|(?i:\btp_|_navi_|\bnavi_(tbt|dist)|\btbt_)"
)
DIAGNOSTIC_ADDRESSES = (  # ISO 15765's short and long ones, and Volkswagen's long ones
    (0x700, 0x7FF),
    (0x18DA0000, 0x18DBFFFF),
    (0x17FC0000, 0x17FEFFFF),
)
FILE_PREFIXES = {  # of a make's descriptions, where they do not just begin with its name
    "gm": ("gm", "cadillac"),
    "honda": ("honda", "acura"),
    "volkswagen": ("vw",),
    "chrysler": ("chrysler", "fca"),
}
UNNAMED = {"tesla": (0x405, 0x04F)}  # broadcasts of VIN and position that opendbc does not describe
GMLAN_MESSAGE = 0x03FFE000  # opendbc's long addresses for GM lack the priority and the sender
J1939_GROUPS = (0xFEEC, 0xFEF3, 0xEC00, 0xEB00)  # VIN, position, and the transport of long messages
OBD_LIVE_DATA = (0x01, 0x41)  # request and reply
VIN_REPLY = re.compile(rb".?(\x10.|\x00[\x13-\x3e])(\x49\x02|\x62\xf1\x90|\x5a\x90|\x61\x81)", re.DOTALL)
VIN_TEXT = re.compile(rb"[0-9A-HJ-NPR-Z]{6}")
STEADY_SHARE = 0.1  # of an address's frames, with the same bytes: a counter or a speed spells letters only by chance
MARGIN_S = 60.0  # around the span, in which the rest of a VIN may give an address away


class Censor:
    """Gives a route's pieces without position and VIN, and counts what it leaves out."""

    def __init__(self, route: Route, span: Span, keep_private: bool, known_only: bool, topics: Collection[str]) -> None:
        self._car, self._keep_private, self._known_only = route.car, keep_private, known_only
        self.left_out: Counter[str] = Counter()  # rows, by topic
        self.undescribed = 0  # CAN frames that were kept, though nothing says what they hold
        self._private: set[int] = set()
        if not keep_private and (watched := set(CAN_TOPICS).intersection(topics, route.topics)):
            self._private.update(_named_private(route.car))
            for piece in pieces(route, watched, Span(max(span.start - MARGIN_S, 0.0), span.stop + MARGIN_S)):
                self._private.update(*map(self._spelling_a_vin, piece.values()))

    def __call__(self, piece: Piece) -> Piece:
        kept = {topic: table for topic, table in piece.items() if self._keep_private or topic not in PLACE_TOPICS}
        kept |= {topic: piece[topic][self._harmless(piece[topic])] for topic in CAN_TOPICS if topic in piece}
        self.left_out += {topic: len(table) - len(kept.get(topic, ())) for topic, table in piece.items()}
        return {topic: table for topic, table in kept.items() if len(table)}

    def _harmless(self, frames: Table) -> Column:
        address, data = frames["address"].astype(np.int64), frames["data"]
        diagnostic = np.any([(low <= address) & (address <= high) for low, high in DIAGNOSTIC_ADDRESSES], axis=0)
        live_data = (data[:, 0] < 8) & np.isin(data[:, 1], OBD_LIVE_DATA)
        group = address >> 8 & np.where(address >> 16 & 0xFF < 0xF0, 0xFF00, 0xFFFF)
        named = np.isin([address, address & GMLAN_MESSAGE], list(self._private))
        broadcast = named[0] | (named[1] & (address > MAX_SHORT_ADDRESS)) | np.isin(group, J1939_GROUPS)
        keep = np.where(diagnostic, live_data, ~broadcast) | self._keep_private
        for bus, one, rows in by_message(frames):
            if one not in messages_on(self._car, bus):
                keep[rows] &= not self._known_only
                self.undescribed += int(keep[rows].sum())
        return keep

    def _spelling_a_vin(self, frames: Table) -> Iterator[int]:
        """Addresses that opendbc does not describe, and that answer a request for the VIN or keep repeating text."""
        for bus, address, rows in by_message(frames):
            if address not in messages_on(self._car, bus):
                counts = Counter(frames["data"][rows].view("S64").ravel().tolist())
                steady = (data for data, count in counts.items() if count >= STEADY_SHARE * len(rows))
                if any(map(VIN_TEXT.search, steady)) or any(map(VIN_REPLY.match, counts)):
                    yield address


@cache
def _named_private(car: str | None) -> Collection[int]:
    """By all of the make's descriptions, since one for a single model seldom names these. By all for an unknown car."""
    makes: tuple[str, ...] = ("",)
    if car and car in PLATFORMS:
        brand = car_params(car).brand
        makes = FILE_PREFIXES.get(brand, (brand,))
    texts = {path.stem: path.read_text(errors="replace") for path in Path(DBC_PATH).glob("*.dbc")}
    texts |= get_generated_dbcs()
    named = {address for name, text in texts.items() if name.lower().startswith(makes) for address in _private_in(text)}
    for bus in range(3):  # the model's own description has the last word
        own = messages_on(car, bus).items()
        named -= {address for address, one in own if not any(map(PRIVATE_NAME.search, [one.name, *one.sigs]))}
    return named | {address for make, listed in UNNAMED.items() if make.startswith(makes) for address in listed}


def _private_in(dbc: str) -> set[int]:
    """From the text, for opendbc's parser refuses some of the files that no platform uses."""
    found, address = set(), 0
    for number, name in re.findall(r"^(?:BO_ (\d+)|\s*SG_) (\w+)", dbc, re.MULTILINE):
        address = int(number or address) & ADDRESS_BITS
        if PRIVATE_NAME.search(name):
            found.add(address)
    return found
