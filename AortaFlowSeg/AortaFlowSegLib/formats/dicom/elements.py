"""A DICOM header as raw bytes by tag, flattened: an enhanced frame reads like a classic image.

pydicom's element generator parses it. `dcmread` would double the time by building a Dataset for each file.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any, NamedTuple

from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.errors import BytesLengthException
from pydicom.filereader import data_element_generator
from pydicom.values import convert_SQ

from AortaFlowSegLib.formats.dicom.tags import public
from AortaFlowSegLib.formats.files import READ_ERRORS

Values = dict[int, bytes]
Element = RawDataElement | DataElement

MARK = slice(128, 132)  # DICM, after the preamble
MARGIN_BYTES = 4096
MAX_LIKELY_BYTES = 1 << 18  # a classic header with all its private tags is under half of this
MAX_INFLATED_BYTES = 1 << 30
UNIT = public("CodeValue")[0]
AFTER_META, PIXEL_DATA = 0x00030000, 0x7FE00010
PIXEL_DATA_TAG, ITEM_TAG = b"\xe0\x7f\x10\0", b"\xfe\xff\0\xe0"
SYNTAX, PER_FRAME, DIRECTION = (
    public(keyword)[0]
    for keyword in ("TransferSyntaxUID", "PerFrameFunctionalGroupsSequence", "VelocityEncodingDirection")
)
GROUPS = frozenset(
    public(f"{name}Sequence")[0]
    for name in (
        "SharedFunctionalGroups",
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
# Where Philips and Siemens keep a frame's private tags, in whichever block. Of the public tags there, only
# the direction counts.
PRIVATE_GROUPS = frozenset(
    tag | block << 8 for tag in (0x2005000F, 0x002100FE) for block in range(0x10, 0x100)
)
SEQUENCES = GROUPS | PRIVATE_GROUPS | {PER_FRAME}


class Header(NamedTuple):
    frames: list[Values]  # one for a classic image
    syntax: str
    pixel_offset: int  # 0 if there are no pixels
    pixel_bytes: int


def read_header(stream: IO[bytes], likely_bytes: int = 0) -> Header | None:
    """None if this is not DICOM. A header of about `likely_bytes` is parsed in memory, which is faster."""
    start = stream.read(min(likely_bytes, MAX_LIKELY_BYTES) + MARGIN_BYTES)
    # Some archives leave out the preamble, and start in group 2 or 8.
    at = MARK.stop if start[MARK] == b"DICM" else 0
    if not at and not start.startswith((b"\x02\0\0\0UL", b"\x02\0\1\0OB", b"\x08\0")):
        return None
    try:
        with suppress(*READ_ERRORS):
            if (header := _parsed(io.BytesIO(start), at)).pixel_offset:
                return header
        return _parsed(stream, at)
    except (LookupError, TypeError, AttributeError, NotImplementedError, BytesLengthException) as error:
        raise ValueError("it is damaged") from error


def _parsed(stream: IO[bytes], at: int) -> Header:
    stream.seek(at)
    meta, _ = _flattened(_elements(stream, AFTER_META, implicit=False))
    syntax = meta.get(SYNTAX, b"").rstrip(b"\0 ").decode(errors="replace")
    if syntax == uid.ExplicitVRBigEndian:
        raise ValueError("it is big-endian DICOM, which the standard has retired; export it again")
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        stream = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_INFLATED_BYTES))
    at = stream.tell()
    implicit = not stream.read(6)[4:].isalpha()  # whatever the syntax says
    stream.seek(at)
    common, frames = _flattened(_elements(stream, PIXEL_DATA, implicit=implicit))
    size = 8 if implicit else 12
    opening = stream.read(size)
    if len(opening) < size or not opening.startswith(PIXEL_DATA_TAG):
        return Header([common], syntax, 0, 0)
    values = [common | _flattened(frame.values())[0] for frame in frames] or [common]
    return Header(values, syntax, stream.tell(), int.from_bytes(opening[-4:], "little"))


def _elements(stream: Any, stop: int, *, implicit: bool) -> Iterator[Element]:
    return data_element_generator(stream, implicit, True, lambda tag, _vr, _length: int(tag) >= stop)


def _flattened(elements: Iterable[Element]) -> tuple[Values, Sequence[Dataset]]:
    """The values, with those of the functional groups among them; and the frames' own groups."""
    values: Values = {}
    frames: Sequence[Dataset] = ()
    for element in elements:
        tag, value = int(element.tag), element.value
        if tag not in SEQUENCES:
            values[tag] = value if isinstance(value, bytes) else b""
        elif tag == PER_FRAME:
            frames = _items(value, _is_implicit(element))
        elif tag in GROUPS:
            values |= _group(element)
        else:
            own = {key: each for key, each in _group(element).items() if key >> 16 & 1 or key == DIRECTION}
            values = own | values
    return values, frames


def _group(element: Element) -> Values:
    first_of = _first_of_repeated if isinstance(element.value, bytes) else _first_of
    return first_of(element.value, _is_implicit(element))


def _first_of(sequence: Any, implicit: bool) -> Values:
    """The first item, or of several value mappings the first to a speed."""
    items = (_flattened(item.values())[0] for item in _items(sequence, implicit))
    return max(items, key=lambda values: b"/s" in values.get(UNIT, b""), default={})


# Frames repeat the same few groups byte for byte.
_first_of_repeated = lru_cache(maxsize=512)(_first_of)


def _items(sequence: Any, implicit: bool) -> Sequence[Dataset]:
    """pydicom has parsed a sequence of undefined length already, and leaves any other as bytes."""
    if not isinstance(sequence, bytes):
        return sequence or ()
    return convert_SQ(sequence, implicit, True) if sequence.startswith(ITEM_TAG) else ()


def _is_implicit(element: Element) -> bool:
    return element.VR in (None, "UN")
