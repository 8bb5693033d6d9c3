"""Siemens: phase from −4096 to 4096 along the slab's own axes, named in the sequence name."""

import re
from dataclasses import replace

import numpy as np

from aortaflow.core import geometry
from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.core.grid import LPS_RAS, Grid
from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import slab_axes
from aortaflow.io.stack import Channel, Kind, Origin

# fl3d1_v150ap in the names, v150_inplane_ap in the private tags. A bare "in" is through-plane.
ENCODING = re.compile(r"v(\d+)_?(?:inplane_)?(rl|ap|fh|through|in(?!plane))", re.IGNORECASE)
ENCODING_TAGS = (
    Private(0x0051, "SIEMENS MR HEADER", 0x14, "SH"),
    Private(0x0021, "SIEMENS MR SDI 02", 0x29, "SH", usual_block=0x11),
    "SequenceName",
    "PulseSequenceName",
)
CLASSIC_IMAGE_TYPE = Private(0x0021, "SIEMENS MR SDI 02", 0x75, "CS", usual_block=0x11)
SCAN_IDS = (
    Private(0x0021, "SIEMENS MR SDS 01", 0x60, "DT"),
    Private(0x0021, "SIEMENS MR SDI 02", 0x60, "DT", usual_block=0x11),
)
NOT_SAGITTAL = "Readers disagree on the signs of Siemens' velocities on coronal and axial slabs."
AGAINST_NORMAL = (
    "Siemens' through-plane direction opposes the slice normal, where another reader reverses it."
)
PARALLEL = 0.99
# Where positive points, in the image's row direction r, its column direction c, and r × c.
SLABS = (
    {"through": (0, 0, -1), "ap": (1, 0, 0), "fh": (0, -1, 0)},  # sagittal
    {"rl": (1, 0, 0), "through": (0, 0, 1), "fh": (0, -1, 0)},  # coronal
    {"rl": (1, 0, 0), "ap": (0, 1, 0), "through": (0, 0, 1)},  # axial
)


def _encoding(tags: Tags) -> re.Match[str] | None:
    return next(filter(None, (ENCODING.search(tags.text(key)) for key in ENCODING_TAGS)), None)


def kind(tags: Tags) -> Kind:
    found, classic = standard.kind(tags), standard.kind_of(set(tags.words(CLASSIC_IMAGE_TYPE)))
    if found == "unknown" or (found, classic) == ("magnitude", "other"):
        found = classic
    return "velocity" if found == "unknown" and _encoding(tags) else found


def velocity(tags: Tags) -> Channel:
    match = _encoding(tags)
    venc_mm_s = (10 * float(match[1]) or None) if match else None
    code = match[2].lower() if match else None
    # With its rescale removed, an unsigned image holds the stored phase.
    bare = standard.rescale(tags) == (1, 0) and tags.number("PixelRepresentation") == 0
    unit = standard.stated_unit(tags, None, standard.rescale(tags)[1]) or ("phase-12-bit" if bare else None)
    channel = Channel(slab_code="through" if code == "in" else code, venc_mm_s=venc_mm_s, unit=unit)
    direction = standard.velocity(tags).direction
    if direction and (standard.is_enhanced(tags) or not code):
        against = np.dot(direction, _normal(tags)) < -PARALLEL
        return replace(channel, slab_code=None, direction=direction, disputed=AGAINST_NORMAL * bool(against))
    return replace(channel, disputed=NOT_SAGITTAL * (code == "rl"))


def _normal(tags: Tags) -> Floats:
    """RAS; zero if there is no orientation."""
    orientation = tags.numbers("ImageOrientationPatient")
    return np.cross(orientation[:3], orientation[3:]) * LPS_RAS if len(orientation) == 6 else np.zeros(3)


def slab_directions(codes: list[str | None], origin: Origin, grid: Grid) -> Floats:
    """The RAS direction of each code. The set of codes tells the kind of slab, whatever its angle."""
    slab = next((slab for slab in SLABS if set(slab) == set(codes)), None)
    if slab is None:
        raise InputError(f"The velocity directions {', '.join(map(str, codes))} are not those of one slab.")
    if origin.row_and_column is None:
        return slab_axes(grid)[[list(slab).index(str(code)) for code in codes]]
    row, column = origin.row_and_column
    axes = np.array([row, column, np.cross(row, column)])
    return np.array([slab[str(code)] for code in codes]) @ geometry.unit(axes)


SIEMENS = Vendor(
    name="Siemens",
    manufacturer="Siemens",
    kind=kind,
    velocity=velocity,
    recognises=lambda tags: bool(_encoding(tags)) or "fl3d" in tags.text("SequenceName"),
    rescale=standard.rescale,
    scan_id=lambda tags: next(filter(None, map(tags.text, SCAN_IDS)), ""),
    follows_slab=True,
    slab_directions=slab_directions,
)
