"""Philips: the rescaled value is cm/s, along the slab's axes nearest to left, posterior and head."""

from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import PATIENT_AXES, axis_named_in, from_lps
from aortaflow.io.parameters import VENC_LIMITS_CM_S
from aortaflow.io.stack import Channel, Kind

PC_VELOCITY = Private(0x2001, "Philips Imaging DD 001", 0x1A, "FL")  # the VENC along RL, AP and FH
IMAGE_TYPE = Private(0x2005, "Philips MR Imaging DD 001", 0x11, "CS")
SEQUENCE = Private(0x2005, "Philips MR Imaging DD 001", 0x6E, "CS")
INTERCEPT = Private(0x2005, "Philips MR Imaging DD 005", 0x09, "DS", usual_block=0x14)
SLOPE = INTERCEPT._replace(offset=0x0A)
NEGATIVE_VENC = (
    "Philips' PC Velocity is negative, which is taken to reverse that direction. Other readers ignore it."
)


def kind(tags: Tags) -> Kind:
    if tags.text(IMAGE_TYPE) == "M" and tags.text(SEQUENCE) == "PCA":
        return "other"
    return standard.kind(tags)


def rescale(tags: Tags) -> tuple[float, float]:
    """Real exports may have no rescale, but state it in a mapping without a unit, and in private tags."""
    if (stated := standard.rescale(tags)) != (1, 0):
        return stated
    for keys in (("RealWorldValueSlope", "RealWorldValueIntercept"), (SLOPE, INTERCEPT)):
        slope, intercept = map(tags.number, keys)
        # Only a velocity has an intercept, so the magnitude stays as it is stored.
        if slope and intercept:
            return slope, intercept
    return stated


def velocity(tags: Tags) -> Channel:
    stated, intercept = standard.velocity(tags), rescale(tags)[1]
    encoded = tags.numbers(PC_VELOCITY)[:3]
    low, high = VENC_LIMITS_CM_S
    vencs = {abs(venc) for venc in encoded if venc}
    venc_cm_s = vencs.pop() if len(vencs) == 1 else -intercept if low <= -intercept <= high else 0
    venc_mm_s = 10 * venc_cm_s or stated.venc_mm_s
    by_venc = None if stated.direction or sum(map(bool, encoded)) != 1 else from_lps(encoded)
    direction = (
        stated.direction
        or by_venc
        or axis_named_in(tags.text("SeriesDescription"))
        or axis_named_in(tags.text("ProtocolName"))
    )
    return Channel(
        direction=direction,
        # Tilted slices state an exact axis of the patient too, yet their flow shows the slab's.
        nominal=bool(direction and max(map(abs, direction)) == 1),
        disputed=NEGATIVE_VENC if by_venc and by_venc not in PATIENT_AXES else "",
        venc_mm_s=venc_mm_s,
        unit=standard.stated_unit(tags, venc_mm_s, intercept),
    )


PHILIPS = Vendor(
    name="Philips",
    manufacturer="Philips",
    kind=kind,
    velocity=velocity,
    rescale=rescale,
    hides_angiograms=lambda tags: standard.is_enhanced(tags) and not tags.text(SEQUENCE),
    follows_slab=True,
    recognises=lambda tags: bool({"M_FFE", "M_PCA", "VELOCITY MAP"} & set(tags.words("ImageType"))),
)
