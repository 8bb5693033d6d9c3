"""What a maker's file provides."""

from collections.abc import Callable
from dataclasses import dataclass

from aortaflow.io.dicom.tags import Tags
from aortaflow.io.stack import Channel, Kind, SlabDirections


@dataclass(frozen=True, kw_only=True)
class Vendor:
    name: str
    manufacturer: str  # a pattern for how Manufacturer starts, in any case
    kind: Callable[[Tags], Kind]
    velocity: Callable[[Tags], Channel]  # direction, VENC and unit, were the image a velocity
    recognises: Callable[[Tags], bool] = lambda tags: False  # where Manufacturer is blank
    scan_keyword: str = "AcquisitionNumber"  # the tag that the series of one acquisition share
    follows_slab: bool | None = None  # whether it encodes along the slab's axes or the patient's
    slab_directions: SlabDirections | None = None  # if its headers name axes of the slab
