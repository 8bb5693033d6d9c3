"""Whose rules apply to an image. A new maker is one file and one entry in MAKERS."""

import re
from dataclasses import replace

from aortaflow.io.dicom.tags import Tags
from aortaflow.io.dicom.vendors import standard
from aortaflow.io.dicom.vendors.ge import GE
from aortaflow.io.dicom.vendors.philips import PHILIPS
from aortaflow.io.dicom.vendors.siemens import SIEMENS
from aortaflow.io.dicom.vendors.uih import UIH
from aortaflow.io.dicom.vendors.vendor import Vendor
from aortaflow.io.stack import Channel

MAKERS = (SIEMENS, PHILIPS, GE, UIH)


def maker_of(tags: Tags) -> Vendor:
    name = tags.text("Manufacturer")
    by_name = next((maker for maker in MAKERS if re.match(maker.manufacturer, name, re.IGNORECASE)), None)
    return by_name or next((maker for maker in MAKERS if maker.recognises(tags)), standard.STANDARD)


def channel_of(tags: Tags) -> Channel:
    """In an enhanced file the standard's tags lead, and the maker's fill in for what they leave out."""
    maker = maker_of(tags)
    kind, channel = maker.kind(tags), maker.velocity(tags)
    stated = standard.velocity(tags)
    if standard.is_enhanced(tags):
        kind = "other" if kind == "other" else standard.kind(tags)
        venc_mm_s = stated.venc_mm_s or channel.venc_mm_s
        unit = standard.stated_unit(tags, venc_mm_s, maker.rescale(tags)[1])
        if stated.direction and stated.direction != channel.direction:
            channel = Channel(direction=stated.direction)
        channel = replace(channel, venc_mm_s=venc_mm_s, unit=unit, gain=1.0)
    elif not channel.axis:
        channel = replace(
            channel, direction=stated.direction, venc_mm_s=channel.venc_mm_s or stated.venc_mm_s
        )
    if kind == "magnitude":  # its direction and VENC tell it from the other magnitudes of a series
        return Channel(
            kind=kind,
            direction=channel.direction,
            slab_code=channel.slab_code,
            venc_mm_s=channel.venc_mm_s,
            is_angiogram="ANGIO" in standard.type_words(tags),
        )
    return replace(channel, kind=kind)
