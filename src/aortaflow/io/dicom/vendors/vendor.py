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
    rescale: Callable[[Tags], tuple[float, float]]  # slope and intercept
    scan_id: Callable[[Tags], str] = lambda tags: ""  # its own mark that the series of one scan share
    numbers_scans: bool = True  # whether they share AcquisitionNumber
    hides_angiograms: Callable[[Tags], bool] = lambda tags: False  # whether this magnitude could be one
    follows_slab: bool | None = None  # whether it encodes along the slab's axes or the patient's
    slab_directions: SlabDirections | None = None  # if its headers name axes of the slab
