"""United Imaging: classic files with the standard's direction and VENC tags, rescaled to cm/s."""

import re
from dataclasses import replace

from aortaflow.io.dicom.tags import Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.directions import words_of
from aortaflow.io.stack import Channel, Kind


def kind(tags: Tags) -> Kind:
    if "mra" in words_of(tags.text("SeriesDescription")):
        return "other"
    found = standard.kind(tags)
    return "velocity" if found == "unknown" and standard.velocity(tags).direction else found


def velocity(tags: Tags) -> Channel:
    stated = standard.velocity(tags)
    named = re.search(r"VENC[ _]*(\d+)", tags.text("SeriesDescription"))
    return replace(
        stated, venc_mm_s=stated.venc_mm_s or (10 * float(named[1]) if named else None), unit="cm/s"
    )


UIH = Vendor(
    name="UIH",
    manufacturer="UIH|United Imaging",
    kind=kind,
    velocity=velocity,
    recognises=lambda tags: "fq" in words_of(tags.text("SequenceName")),
    follows_slab=True,
)
