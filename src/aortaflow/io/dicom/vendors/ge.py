"""GE: signed pixels in mm/s, positive to the left, posterior and head."""

import math

from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import HEAD, LEFT, POSTERIOR, axis_named_in, words_of
from aortaflow.io.stack import Channel, Kind

COLLAPSE_FLAG = Private(0x0043, "GEMS_PARM_01", 0x30, "SS")
VENC_MM_S = Private(0x0019, "GEMS_ACQU_01", 0xCC, "SS")
PIXELS_PER_RADIAN = Private(0x0019, "GEMS_ACQU_01", 0xE2, "DS")
# Flags 8 to 11 repeat 2 to 5 for oblique encoding.
MAGNITUDE_FLAGS = (2, 8)
DIRECTIONS = {3: LEFT, 4: POSTERIOR, 5: HEAD, 9: LEFT, 10: POSTERIOR, 11: HEAD}
HEAD_OR_FEET = (
    "Readers disagree on whether GE's S/I velocity is positive to the head, as taken here, or the feet."
)
OBLIQUE = "The signs of GE's obliquely encoded velocities have not been verified by any reader."


def kind(tags: Tags) -> Kind:
    if flag := tags.number(COLLAPSE_FLAG):
        return "magnitude" if flag in MAGNITUDE_FLAGS else "velocity" if flag in DIRECTIONS else "other"
    description = tags.text("SeriesDescription")
    if {"anatomy", "mag", "magnitude"} & set(words_of(description)):
        return "magnitude"
    return "velocity" if axis_named_in(description) else "unknown"


def velocity(tags: Tags) -> Channel:
    flag = int(tags.number(COLLAPSE_FLAG) or 0)
    direction = DIRECTIONS.get(flag) if flag else axis_named_in(tags.text("SeriesDescription"))
    venc_mm_s, scale = abs(tags.number(VENC_MM_S) or 0) or None, tags.number(PIXELS_PER_RADIAN)
    # Rounded, since the usual scale is VENC / π written with few digits.
    gain = round(venc_mm_s / (math.pi * scale), 4) if venc_mm_s and scale and scale > 0 else 1.0
    disputed = OBLIQUE if flag > MAGNITUDE_FLAGS[1] else HEAD_OR_FEET if direction == HEAD else ""
    return Channel(direction=direction, venc_mm_s=venc_mm_s, unit="mm/s", gain=gain, disputed=disputed)


GE = Vendor(
    name="GE",
    manufacturer=r"GE\b|GEMS|General Electric",
    kind=kind,
    velocity=velocity,
    recognises=lambda tags: tags.number(COLLAPSE_FLAG) is not None,
    rescale=standard.rescale,
    numbers_scans=False,
    follows_slab=False,
)
