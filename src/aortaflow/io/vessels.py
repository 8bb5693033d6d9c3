"""The aorta and the vessels around it as one file of named segments."""

from pathlib import Path

import numpy as np

from aortaflow.core.mask import Mask
from aortaflow.core.vessels import LABELS
from aortaflow.io.labels import Segment
from aortaflow.io.masks import SEGMENT_COLOUR, SEGMENT_NAME, aorta_tags, segment_fields
from aortaflow.io.nrrd import write_nrrd

# Each segment's name and colour.
LOOKS = {
    "aorta": (SEGMENT_NAME, SEGMENT_COLOUR),
    "brachiocephalic": ("Brachiocephalic trunk", (0.95, 0.65, 0.2)),
    "left_carotid": ("Left common carotid", (0.95, 0.9, 0.4)),
    "left_subclavian": ("Left subclavian", (0.8, 0.5, 0.8)),
    "pulmonary": ("Pulmonary artery", (0.4, 0.5, 0.9)),
}


def write_vessels(mask: Mask, path: Path) -> None:
    """A .seg.nrrd with the values of LABELS. It lists only the vessels that were found."""
    assert mask.vessels is not None
    aorta = mask.on(mask.vessels.grid)
    vessels = mask.vessels.beside(aorta.voxels)
    segments = {
        Segment(LOOKS[key][0], LABELS[key], tags=aorta_tags(aorta) if key == "aorta" else ""): LOOKS[key][1]
        for key in ("aorta", *vessels.names)
    }
    labels = np.where(aorta.voxels, LABELS["aorta"], vessels.labels)
    list(write_nrrd(path, aorta.grid, [labels], "u1", segment_fields(aorta.grid, segments)))
