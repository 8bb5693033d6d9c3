"""United Imaging: classic files rescaled to cm/s, with the standard's velocity tags or a label of its own."""

import re

import numpy as np

from aortaflow.io.dicom.tags import Private, Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import HEAD, LEFT, PATIENT_AXES, POSTERIOR, Vector, nearest_axis, words_of
from aortaflow.io.stack import Channel, Kind

LABEL = Private(0x0065, "Image Private Header", 0x12, "LO")
LABELS = (LABEL, LABEL._replace(creator=""))  # its text is known by its form, whoever claims the block
ENCODING = re.compile(r"v(\d+)[_ -]+(through|inplane)(?:[_ -]+(rl|lr|ap|pa|fh|hf))?", re.IGNORECASE)
# The label names an axis of the slab, from where to where.
TOWARDS = {"rl": LEFT, "ap": POSTERIOR, "fh": HEAD}
LABELLED = "UIH's label is taken to name each positive direction. Another reader reverses AP in some exports."
UNSIGNED = "UIH's RO, PE and SS state no sign, and are taken as positive to the left, posterior and head."


def _label(tags: Tags) -> re.Match[str] | None:
    return next(filter(None, (ENCODING.search(tags.text(key)) for key in LABELS)), None)


def kind(tags: Tags) -> Kind:
    if "mra" in words_of(tags.text("SeriesDescription")):
        return "other"
    found = standard.kind(tags)
    return "velocity" if found == "unknown" and velocity(tags).direction else found


def velocity(tags: Tags) -> Channel:
    stated, description = standard.velocity(tags), tags.text("SeriesDescription")
    label = _label(tags)
    named = label or re.search(r"VENC[ _]*(\d+)", description)
    venc_mm_s = stated.venc_mm_s or (10 * float(named[1]) or None if named else None)
    if stated.direction:
        return Channel(direction=stated.direction, venc_mm_s=venc_mm_s, unit="cm/s")
    if label and label[3]:
        direction, disputed = _towards(label[3].lower()), LABELLED
    elif label and label[2].lower() == "through":
        direction, disputed = _slab_axis(tags, "ss"), LABELLED
    else:
        words = {"ro", "pe", "ss"} & set(words_of(description))
        direction, disputed = _slab_axis(tags, words.pop()) if len(words) == 1 else None, UNSIGNED
    known = direction is not None
    return Channel(
        direction=direction, nominal=known, disputed=disputed * known, venc_mm_s=venc_mm_s, unit="cm/s"
    )


def _towards(letters: str) -> Vector | None:
    if letters in TOWARDS:
        return TOWARDS[letters]
    x, y, z = TOWARDS[letters[::-1]]
    return -x, -y, -z


def _slab_axis(tags: Tags, word: str) -> Vector | None:
    """The patient's axis nearest to the readout, phase or slice direction."""
    orientation, phase = tags.numbers("ImageOrientationPatient"), tags.text("InPlanePhaseEncodingDirection")
    if len(orientation) != 6 or not (phase or word == "ss"):
        return None
    row, column = np.reshape(orientation, (2, 3))
    along = np.cross(row, column) if word == "ss" else row if (word == "pe") == (phase == "ROW") else column
    return PATIENT_AXES[nearest_axis(along)]


UIH = Vendor(
    name="UIH",
    manufacturer="UIH|United Imaging",
    kind=kind,
    velocity=velocity,
    rescale=standard.rescale,
    recognises=lambda tags: "fq" in words_of(tags.text("SequenceName")) or bool(_label(tags)),
    follows_slab=True,
)
