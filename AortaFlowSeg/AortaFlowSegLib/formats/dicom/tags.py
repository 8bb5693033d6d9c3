"""A DICOM header as raw bytes by tag, decoded only on demand.

Decoding by the VR that is expected also reads private tags that have lost theirs.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.valuerep import TEXT_VR_DELIMS

UTF_8 = "ISO_IR 192"
BINARY = {"US": "<u2", "SS": "<i2", "UL": "<u4", "SL": "<i4", "FL": "<f4", "FD": "<f8"}


class Private(NamedTuple):
    """(group, xx offset), where the creator's block xx can move."""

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
        self.consulted.add(group | key.usual_block)
        for block in range(0x10, 0x100):
            if (claimed := self.values.get(group | block)) and claimed.strip(b"\0 ").upper() == creator:
                self.consulted.add(group | block)
                return group | block << 8 | key.offset
        return -1 if self.values.get(group | key.usual_block) else group | key.usual_block << 8 | key.offset


def decimals(raw: bytes) -> list[float]:
    return [float(part) for part in raw.rstrip(b"\0").split(b"\\")]
