"""Loading a 4,400-file exam against a plain pydicom loop, and against a tenth of the files.

Run from the repository root: python Testing/benchmarks/dicom_loading.py
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from aortaflow.io.reading import read_exam
from support import dicom_writers
from support.scan import make_scan

ROWS, COLUMNS = 176, 146
RUNS = 3


def plain_loop(paths):
    """It keeps nothing, so it is spared the cost of the memory that an exam fills."""
    for path in paths:
        _ = pydicom.dcmread(path).pixel_array


def write_exam(folder, frames, slices):
    scan = make_scan(shape=(frames, slices, ROWS, COLUMNS))
    return dicom_writers.save(dicom_writers.siemens(scan), folder)


def seconds(work):
    """The least processor time of a few runs. Both readers use one thread, and the files are cached."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        few, many = write_exam(small, 10, 11), write_exam(large, 25, 44)
        tenth = seconds(lambda: read_exam(small))
        whole = seconds(lambda: read_exam(large))
        plain = seconds(lambda: plain_loop(many))
    print(f"{len(many)} files: read_exam {whole:.2f} s, pydicom loop {plain:.2f} s")
    print(f"{len(few)} files: read_exam {tenth:.2f} s")
    print(f"{plain / whole:.1f} times as fast as the loop (target 2)")
    print(f"{whole / tenth:.1f} times as long for ten times the files (target about 10)")


if __name__ == "__main__":
    main()
