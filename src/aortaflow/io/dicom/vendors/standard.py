"""The standard's own description of velocity (DICOM PS3.3 C.8.13.5.13), as enhanced files carry it."""

from aortaflow.io.dicom.tags import Tags
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import from_lps
from aortaflow.io.stack import Channel, Kind
from aortaflow.io.units import MM_S_PER_UNIT, unit_reaching

ENHANCED_MR = "1.2.840.10008.5.1.4.1.1.4.1"
# Complex differences and projections, which makers also call magnitudes.
ANGIOGRAM_WORDS = frozenset({"MAG", "MSUM", "M_PCA", "PCA", "MIP", "SUBTRACTION", "MAXIMUM"})
VELOCITY_WORDS = frozenset({"VELOCITY", "PHASE", "P", "PCPHASE"})
MAGNITUDE_WORDS = frozenset({"M", "MAGNITUDE", "PCMAG"})


def is_enhanced(tags: Tags) -> bool:
    return tags.text("SOPClassUID") == ENHANCED_MR


def mapped_unit(tags: Tags) -> str | None:
    """The unit of the real-world value mapping, which counts only if it is a speed."""
    unit = tags.text("CodeValue").lower().replace("sec", "s")
    return unit if unit in MM_S_PER_UNIT and tags.number("RealWorldValueSlope") else None


def rescale(tags: Tags) -> tuple[float, float]:
    """Slope and intercept. A mapping to speed replaces the rescale; it does not follow it."""
    prefix = "RealWorldValue" if mapped_unit(tags) else "Rescale"
    slope, intercept = tags.number(f"{prefix}Slope"), tags.number(f"{prefix}Intercept")
    stated = tags.text(f"{prefix}Slope") or tags.text(f"{prefix}Intercept")
    if stated and (not slope or intercept is None):
        raise ValueError("its rescale is damaged")
    return slope or 1.0, intercept or 0.0


def stated_unit(tags: Tags, venc_mm_s: float | None, intercept: float) -> str | None:
    """By the mapping, by the rescale's type, or by the intercept, which is −VENC in the unit."""
    named = tags.text("RescaleType").lower().replace("sec", "s")
    by_name = named if named in MM_S_PER_UNIT else None
    return mapped_unit(tags) or by_name or unit_reaching(-intercept, venc_mm_s)


def type_words(tags: Tags) -> set[str]:
    return set(tags.words("FrameType" if tags.text("FrameType") else "ImageType"))


def kind(tags: Tags) -> Kind:
    return kind_of(type_words(tags), tags.text("ComplexImageComponent"))


def kind_of(words: set[str], component: str = "") -> Kind:
    if component in ("REAL", "IMAGINARY") and "VELOCITY" not in words:
        return "other"
    if component == "PHASE" or (component != "MAGNITUDE" and words & VELOCITY_WORDS):
        return "velocity"
    if words & ANGIOGRAM_WORDS:
        return "other"
    if {"ANGIO", "DERIVED"} <= words:
        return "angiogram"
    return "magnitude" if component == "MAGNITUDE" or words & MAGNITUDE_WORDS else "unknown"


def velocity(tags: Tags) -> Channel:
    venc_mm_s = 10 * abs(tags.number("VelocityEncodingMaximumValue") or 0) or None
    direction = from_lps(tags.numbers("VelocityEncodingDirection"))
    return Channel(
        direction=direction, venc_mm_s=venc_mm_s, unit=stated_unit(tags, venc_mm_s, rescale(tags)[1])
    )


STANDARD = Vendor(name="", manufacturer="", kind=kind, velocity=velocity, rescale=rescale)
