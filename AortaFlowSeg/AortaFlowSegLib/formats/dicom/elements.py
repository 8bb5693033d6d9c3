"""The elements of a DICOM file, flattened so that an enhanced frame reads like a classic image."""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import IO, Any, NamedTuple

from pydicom.filereader import data_element_generator, read_sequence
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian

from AortaFlowSegLib.formats.dicom.tags import public

Values = dict[int, bytes]

PREAMBLE_BYTES = 128
PIXEL_DATA = 0x7FE00010
MAX_INFLATED_BYTES = 1 << 30
SYNTAX, SHARED, PER_FRAME = (
    public(keyword)[0]
    for keyword in ("TransferSyntaxUID", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
)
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
# Where Philips and Siemens keep a frame's classic tags. Standard tags win over what these repeat.
PRIVATE_GROUPS = frozenset({0x2005140F, 0x002111FE})
SEQUENCES = GROUPS | PRIVATE_GROUPS


class Header(NamedTuple):
    frames: list[Values]  # one for a classic image; none if the file has no pixels
    syntax: str
    pixel_offset: int
    pixel_bytes: int


def is_dicom(start: bytes) -> bool:
    """By the mark after the preamble, or by a first tag in group 8 where the preamble was left out."""
    return start[PREAMBLE_BYTES : PREAMBLE_BYTES + 4] == b"DICM" or start[:2] == b"\x08\0"


def read_header(stream: IO[bytes]) -> Header | None:
    """None if this is not DICOM."""
    start = stream.read(PREAMBLE_BYTES + 4)
    if not is_dicom(start):
        return None
    source: Any = stream
    if start.endswith(b"DICM"):
        meta = data_element_generator(source, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
        syntax = _values({int(each[0]): each for each in meta}).get(SYNTAX, b"").rstrip(b"\0 ").decode()
    else:
        source.seek(0)
        syntax = "" if start[4:6].isupper() else ImplicitVRLittleEndian
    if syntax == ExplicitVRBigEndian:
        raise ValueError("it is big-endian DICOM, which the standard has retired; export it again")
    if syntax == DeflatedExplicitVRLittleEndian:
        source = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(source.read(), MAX_INFLATED_BYTES))
    pixels = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if found := int(tag) == PIXEL_DATA:
            pixels.extend([source.tell(), length])
        return found

    found = data_element_generator(source, syntax == ImplicitVRLittleEndian, True, stop_when=at_pixels)
    elements = {int(each.tag): each for each in found}
    if not pixels:
        return Header([_values(elements)], syntax, 0, 0)
    return Header(_frames(elements), syntax, *pixels)


def _frames(elements: Mapping[int, Any]) -> list[Values]:
    common = _values(elements)
    if PER_FRAME not in elements:
        return [common]
    for item in _items(elements[SHARED]) if SHARED in elements else ():
        common |= _values(item)
    return [common | _values(item) for item in _items(elements[PER_FRAME])]


def _values(elements: Mapping[int, Any]) -> Values:
    values = {tag: each.value for tag, each in elements.items() if type(each.value) is bytes}
    for tag in sorted(SEQUENCES & elements.keys(), key=PRIVATE_GROUPS.__contains__):
        element = elements[tag]
        values.pop(tag, None)
        inner = _cached_first(element._replace(value_tell=0)) if element.is_raw else _first(element)
        values = values | inner if tag in GROUPS else inner | values
    return values


def _first(element: Any) -> Values:
    return next((_values(item) for item in _items(element)), {})


# Most groups are the same bytes in every frame.
_cached_first = lru_cache(maxsize=1024)(_first)


def _items(element: Any) -> Iterator[dict[int, Any]]:
    items: Iterable[Any] = element.value or ()
    if isinstance(items, bytes):
        implicit = element.is_implicit_VR or element.VR == "UN"
        items = read_sequence(io.BytesIO(items), implicit, True, len(items), "iso8859")
    return ({int(tag): each for tag, each in item.items()} for item in items)
