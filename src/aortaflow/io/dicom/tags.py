"""A DICOM header as raw bytes by tag, flattened, and decoded only on request."""

import io
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from pydicom import Dataset, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.errors import BytesLengthException
from pydicom.filereader import data_element_generator
from pydicom.valuerep import TEXT_VR_DELIMS
from pydicom.values import convert_SQ

from aortaflow.io.files import READ_ERRORS

# A DICOM header as raw bytes by tag, decoded only on demand.
# Decoding by the VR that is expected also reads private tags that have lost theirs.

UTF_8 = "ISO_IR 192"
BINARY = {"US": "<u2", "SS": "<i2", "UL": "<u4", "SL": "<i4", "FL": "<f4", "FD": "<f8"}


class Private(NamedTuple):
    """(group, xx offset), where the creator's block xx can move. Without a creator, any will do."""

    group: int
    creator: str
    offset: int
    vr: str
    usual_block: int = 0x10


@cache
def public(keyword: str) -> tuple[int, str]:
    tag = tag_for_keyword(keyword)
    assert tag is not None, keyword
    return tag, dictionary_VR(tag)


class Tags:
    """Absent, empty and unreadable values all come back as nothing."""

    def __init__(self, values: Mapping[int, bytes]) -> None:
        self.values = values
        self.consulted: set[int] = set()  # every answer so far depends on these tags alone

    @classmethod
    def of_texts(cls, texts: Mapping[str, str]) -> "Tags":
        texts = {**texts, "SpecificCharacterSet": UTF_8}
        return cls({public(keyword)[0]: text.encode(errors="replace") for keyword, text in texts.items()})

    def text(self, key: str | Private) -> str:
        return self._raw(key)[0].decode(errors="replace").strip("\0 ")

    def name(self, key: str) -> str:
        """Text that people typed, in the header's character set."""
        encodings = convert_encodings(self.text("SpecificCharacterSet").split("\\"))
        return decode_bytes(self._raw(key)[0], encodings, TEXT_VR_DELIMS).strip("\0 ")

    def words(self, key: str | Private) -> list[str]:
        return [word.strip() for word in self.text(key).upper().split("\\")]

    def numbers(self, key: str | Private) -> list[float]:
        raw, vr = self._raw(key)
        try:
            numbers = np.frombuffer(raw, BINARY[vr]).tolist() if vr in BINARY else decimals(raw)
        except ValueError:
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def number(self, key: str | Private) -> float | None:
        return next(iter(self.numbers(key)), None)

    def _raw(self, key: str | Private) -> tuple[bytes, str]:
        tag, vr = public(key) if isinstance(key, str) else (self._locate(key), key.vr)
        self.consulted.add(tag)
        return self.values.get(tag, b""), vr

    def _locate(self, key: Private) -> int:
        """Through its creator; at the usual place if that is unclaimed; else nowhere."""
        group, creator = key.group << 16, key.creator.upper().encode()
        usual = group | key.usual_block << 8 | key.offset
        if not creator:
            return usual
        self.consulted.add(group | key.usual_block)
        for block in range(0x10, 0x100):
            if (claimed := self.values.get(group | block)) and claimed.strip(b"\0 ").upper() == creator:
                self.consulted.add(group | block)
                return group | block << 8 | key.offset
        return -1 if self.values.get(group | key.usual_block) else usual


def decimals(raw: bytes) -> list[float]:
    return [float(part) for part in raw.rstrip(b"\0").split(b"\\")]


# A DICOM header as raw bytes by tag, flattened: an enhanced frame reads like a classic image.
# pydicom's element generator parses it. `dcmread` would double the time by building a Dataset for each file.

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
DELAY, FRAME_CONTENT = public("NominalCardiacTriggerDelayTime")[0], public("FrameContentSequence")[0]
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
        "MRFOVGeometry",
        "MRTimingAndRelatedParameters",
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
    for own, frame in zip(values, frames, strict=False):
        # This group differs in every frame, which makes it slow; only a frame without a time needs its index.
        if not own.get(DELAY) and FRAME_CONTENT in frame:
            own |= _group(frame.get_item(FRAME_CONTENT))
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
