"""A simulated exam as a zip of GE's classic DICOM, one file per image. `speed.py` runs this.

Usage: as_dicom.py EXAM ZIP
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.core.grid import LPS_RAS
from aortaflow.io.reading import read_exam
from support import dicom_writers
from support.scan import Scan

exam, archive = read_exam(sys.argv[1]), Path(sys.argv[2])
grid = exam.grid
across, column, row = grid.steps * LPS_RAS / grid.spacing_mm[:, None]
way = 1 if np.cross(row, column) @ across > 0 else -1  # DICOM's slices follow the normal
scan = Scan(
    "sagittal",
    row,
    column,
    exam.magnitude[:, ::way] * (4000 / exam.magnitude.max()),
    exam.velocity[:, ::way] * (LPS_RAS / 10),
    venc=(round(exam.venc_mm_s.max() / 10),) * 3,
    spacing=tuple(grid.spacing_mm[::-1].round(4)),
    origin=tuple(grid.to_ras([0 if way > 0 else grid.shape[0] - 1, 0, 0]) * LPS_RAS),
    rr=round(exam.rr_ms),
)
with TemporaryDirectory() as folder:
    dicom_writers.save(dicom_writers.ge(scan), Path(folder))
    shutil.make_archive(archive.with_suffix(""), "zip", folder)
