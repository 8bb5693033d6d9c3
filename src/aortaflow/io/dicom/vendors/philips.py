"""Philips: the rescaled value is cm/s, positive to the left, posterior and head."""

from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import PATIENT_AXES, axis_named_in
from aortaflow.io.parameters import VENC_LIMITS_CM_S
from aortaflow.io.stack import Channel, Kind

PC_VELOCITY = Private(0x2001, "Philips Imaging DD 001", 0x1A, "FL")  # the VENC along RL, AP and FH
IMAGE_TYPE = Private(0x2005, "Philips MR Imaging DD 001", 0x11, "CS")
SEQUENCE = Private(0x2005, "Philips MR Imaging DD 001", 0x6E, "CS")


def kind(tags: Tags) -> Kind:
    if tags.text(IMAGE_TYPE) == "M" and tags.text(SEQUENCE) == "PCA":
        return "other"
    return standard.kind(tags)


def velocity(tags: Tags) -> Channel:
    stated = standard.velocity(tags)
    encoded = [
        (axis, abs(venc)) for axis, venc in zip(PATIENT_AXES, tags.numbers(PC_VELOCITY), strict=False) if venc
    ]
    low, high = VENC_LIMITS_CM_S
    by_intercept = -standard.rescale(tags)[1]
    vencs = {venc for _, venc in encoded}
    venc_cm_s = vencs.pop() if len(vencs) == 1 else by_intercept if low <= by_intercept <= high else 0
    venc_mm_s = 10 * venc_cm_s or stated.venc_mm_s
    direction = (
        stated.direction
        or (encoded[0][0] if len(encoded) == 1 else None)
        or axis_named_in(tags.text("SeriesDescription"))
        or axis_named_in(tags.text("ProtocolName"))
    )
    return Channel(direction=direction, venc_mm_s=venc_mm_s, unit=standard.stated_unit(tags, venc_mm_s))


PHILIPS = Vendor(
    name="Philips",
    manufacturer="Philips",
    kind=kind,
    velocity=velocity,
    follows_slab=False,
    recognises=lambda tags: bool({"M_FFE", "M_PCA", "VELOCITY MAP"} & set(tags.words("ImageType"))),
)
