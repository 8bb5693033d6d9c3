"""The peer's path from files to WSS. `speed.py` runs this with the peer's own Python.

Usage: peer.py EXAM_FOLDER VENC_MM_S
"""

import json
import sys
import time
from pathlib import Path

from slicerheart_4dflow.segmentation import estimate_lumen
from slicerheart_4dflow.slicer_io import read_sequence
from slicerheart_4dflow.unwrap import preprocess
from slicerheart_4dflow.wss import wall_shear_stress

folder, venc = Path(sys.argv[1]), float(sys.argv[2])
marks = [time.perf_counter()]
magnitude, matrix, _ = read_sequence(folder / "magnitude.seq.nrrd")
velocity, _, _ = read_sequence(folder / "velocity.seq.nrrd")
marks.append(time.perf_counter())
corrected = preprocess(velocity, magnitude, venc, matrix, verbose=False)
marks.append(time.perf_counter())
lumen = estimate_lumen(corrected["pcmra"], matrix, corrected["velocity"], magnitude)
marks.append(time.perf_counter())
wall_shear_stress(corrected["velocity"], lumen["lumen"], matrix)
marks.append(time.perf_counter())
stages = ("read", "correct", "segment", "wss")
print(json.dumps({name: marks[at + 1] - marks[at] for at, name in enumerate(stages)}))
