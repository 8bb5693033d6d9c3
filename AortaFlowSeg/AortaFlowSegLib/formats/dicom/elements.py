"""The elements of a DICOM file (PS3.5 section 7), flattened: an enhanced frame reads like a classic image.

pydicom's parser takes several times as long, and an exam has thousands of headers.
"""

import io
import struct
import zlib
from typing import IO, NamedTuple

from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from AortaFlowSegLib.formats.dicom.tags import public

Values = dict[int, bytes]

MARK = slice(128, 132)  # DICM, after the preamble
FIRST_READ_BYTES = 4096
MAX_HEADER_BYTES = 1 << 30
AFTER_META, PIXEL_DATA, ITEM, SEQUENCE_END = 0x00030000, 0x7FE00010, 0xFFFEE000, 0xFFFEE0DD
UNDEFINED = 0xFFFFFFFF
LONG_VRS = frozenset(vr.value.encode() for vr in EXPLICIT_VR_LENGTH_32)
SYNTAX, SHARED, PER_FRAME = (
    public(keyword)[0]
    for keyword in ("TransferSyntaxUID", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
)
DIRECTION = public("VelocityEncodingDirection")[0]
GROUPS = frozenset(
    public(f"{name}Sequence")[0]
    for name in (
        "PlanePosition",
        "PlaneOrientation",
        "PixelMeasures",
        "CardiacSynchronization",
        "MRImageFrameType",
        "MRVelocityEncoding",
        "PixelValueTransformation",
        "RealWorldValueMapping",
        "MeasurementUnitsCode",
    )
)
# Where Philips and Siemens keep a frame's private tags. Of the others there, only the direction counts.
PRIVATE_GROUPS = frozenset({0x2005140F, 0x002111FE})
SEQUENCES = GROUPS | PRIVATE_GROUPS | {SHARED, PER_FRAME}

_explicit = struct.Struct("<HH2sHI").unpack_from
_implicit = struct.Struct("<HHI").unpack_from


class Header(NamedTuple):
    frames: list[Values]  # one for a classic image
    syntax: str
    pixel_offset: int  # 0 if there are no pixels
    pixel_bytes: int


def read_header(stream: IO[bytes]) -> Header | None:
    """None if this is not DICOM. Some archives leave out the preamble, and start in group 8."""
    parser = _Parser(stream)
    if parser.data[MARK] == b"DICM":
        meta, at = parser.dataset(MARK.stop, UNDEFINED, AFTER_META, implicit=False)
    elif parser.data.startswith(b"\x08\0"):
        meta, at = {}, 0
    else:
        return None
    syntax = meta.get(SYNTAX, b"").rstrip(b"\0 ").decode(errors="replace")
    if syntax == ExplicitVRBigEndian:
        raise ValueError("it is big-endian DICOM, which the standard has retired; export it again")
    if syntax == DeflatedExplicitVRLittleEndian:
        packed = parser.data[at:] + stream.read()
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, MAX_HEADER_BYTES)
        parser, at = _Parser(io.BytesIO(inflated)), 0
    implicit = not parser.data[at + 4 : at + 6].isalpha()
    common, at = parser.dataset(at, UNDEFINED, PIXEL_DATA, implicit)
    if len(parser.data) < at + 12 or parser.data[at : at + 4] != b"\xe0\x7f\x10\0":
        return Header([common], syntax, 0, 0)
    at += 8 if implicit else 12
    frames = [common | frame for frame in parser.frames] or [common]
    return Header(frames, syntax, at, int.from_bytes(parser.data[at - 4 : at], "little"))


class _Parser:
    """Reads no more of the stream than it needs."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.data = stream.read(FIRST_READ_BYTES)
        self.frames: list[Values] = []

    def dataset(self, at: int, end: int, stop: int, implicit: bool) -> tuple[Values, int]:
        """The values from `at` to `end`, the end of the file or a tag from `stop` on; and where that is."""
        values: Values = {}
        data = self.data
        while at < end:
            if at + 12 > len(data) and at + 12 > len(data := self._reach(at + 12)):
                break
            group, number, vr, length, long_length = _explicit(data, at)
            if (tag := group << 16 | number) >= stop:
                break
            if implicit:
                length = _implicit(data, at)[2]
            elif vr in LONG_VRS:
                at, length = at + 4, long_length
            at += 8
            if length == UNDEFINED or tag in SEQUENCES:
                items, at = self._items(at, length, implicit or vr == b"UN", wanted=tag in SEQUENCES)
                values = self._merged(values, tag, items)
                data = self.data
                continue
            if at + length > len(data):
                data = self._reach(at + length)
            values[tag] = data[at : at + length]
            at += length
        return values, at

    def _merged(self, values: Values, tag: int, items: list[Values]) -> Values:
        if tag == PER_FRAME:
            self.frames = items
        elif items and tag in PRIVATE_GROUPS:
            return {
                key: value for key, value in items[0].items() if key >> 16 & 1 or key == DIRECTION
            } | values
        elif items and tag in SEQUENCES:
            return values | items[0]
        return values

    def _items(self, at: int, length: int, implicit: bool, *, wanted: bool) -> tuple[list[Values], int]:
        items, end = [], at + length
        while at < end:
            group, number, size = _implicit(self._reach(at + 8), at)
            at += 8
            if group << 16 | number == SEQUENCE_END:
                break
            if group << 16 | number != ITEM:
                raise ValueError("it is damaged")
            if wanted or size == UNDEFINED:
                item, stopped = self.dataset(at, at + size, ITEM, implicit)
                items.append(item)
            at = stopped + 8 if size == UNDEFINED else at + size
        return items, at

    def _reach(self, end: int) -> bytes:
        if len(self.data) < end <= MAX_HEADER_BYTES:
            self.data += self._stream.read(max(end - len(self.data) + FIRST_READ_BYTES, len(self.data)))
        return self.data
