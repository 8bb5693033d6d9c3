"""Time and peak memory of whole processes and of each stage, beside the peer's.

python Testing/benchmarks/speed.py [--peer PYTHON] [--seed N] [small paper large]

PYTHON is a Python 3.12 with slicerheart-4dflow==0.5.0, vtk and pynrrd. Linux only.
"""

import argparse
import json
import math
import os
import platform
import re
import secrets
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
COMMAND = Path(sys.executable).with_name("aortaflow")
PAPER = ("--protocol", "paper", "--coverage", "oblique")
SIZES = {
    "small": ("--protocol", "small"),
    "paper": PAPER,
    "large": (*PAPER, "--spacing-mm", "1.2", "--frames", "54"),  # ten times the voxels
}
WAYS = {
    "library": "stages.py",
    "start": "desktop_stages.py",
    "console": "desktop_stages.py",
    "panel": "desktop_stages.py",
}
DICOM = "dicom.zip"
FILES_TO_WSS = "command: analyse --no-report"
# Each of ours, and what it is set against.
RIVALS = {
    FILES_TO_WSS: "peer: files to WSS",
    "library: read": "peer: read",
    "library: correct": "peer: correct",
    "library: level set": "peer: segment",
    "library: U-Net": "peer: segment",
    "library: parabola": "peer: wss",
    "network: one frame": "network: the paper's, in torch",
    "network: ours alone, whole image": "network: the paper's, in torch",
}


class Timings:
    """One exam's seconds, and the peak GB of each command's largest process. Of repeats, the least counts."""

    def __init__(self):
        self.seconds, self.gb = defaultdict(lambda: math.inf), defaultdict(lambda: math.inf)

    def process(self, name, *command):
        """Returns the last line that it printed."""
        start = time.perf_counter()
        arguments = list(map(str, command))
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            printed = child.stdout.read().decode()
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, printed
        seconds, gb = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
        self.seconds[name], self.gb[name] = min(seconds, self.seconds[name]), min(gb, self.gb[name])
        print(f"{name:44}{seconds:7.2f} s{gb:6.2f} GB", flush=True)
        return printed.rstrip().rpartition("\n")[2]

    def stages(self, way, *command, whole="all steps"):
        for name, seconds in json.loads(self.process(f"{way}: {whole}", *command)).items():
            self.seconds[f"{way}: {name}"] = min(seconds, self.seconds[f"{way}: {name}"])
            print(f"  {name:42}{seconds:8.3f} s", flush=True)


def commands(patient, out):
    exam, truth = patient / "exam", patient / "truth.nrrd"
    mask, other = out / "unet.nrrd", out / "level-set.nrrd"
    return {
        "analyse --no-report": ("analyse", exam, "--out", out, "--no-report"),
        "analyse": ("analyse", exam, "--out", out),
        "analyse --no-report, DICOM zip": ("analyse", out.with_name(DICOM), "--out", out, "--no-report"),
        "info": ("info", exam),
        "convert": ("convert", exam, "--out", out / "converted"),
        "segment": ("segment", exam, "--out", mask),
        "segment --method level-set": ("segment", exam, "--out", other, "--method", "level-set"),
        "segment --all-frames": ("segment", exam, "--out", out / "moving.seq.nrrd", "--all-frames"),
        "wss --truth": ("wss", exam, mask, "--out", out, "--truth", truth),
        "wss, moving wall": ("wss", exam, out / "moving.seq.nrrd", "--out", out, "--no-report"),
        "compare": ("compare", mask, truth),
        "consensus": ("consensus", mask, other, truth, "--out", out / "consensus.nrrd"),
        "study, one patient": ("study", patient.parent, "--out", out / "study"),
        "train, two epochs": ("train", patient.parent, "--out", out / "site.onnx", "--epochs", 2),
        "demo": ("demo", "--out", out / "demo"),
        "--help": ("--help",),
    }


def measure(size, seed, peer, scratch):
    timings, cohort, out = Timings(), scratch / "cohort", scratch / "out"
    simulate = ("simulate", "--out", cohort, "--count", 1, "--seed", seed, *SIZES[size])
    timings.process("command: simulate", COMMAND, *simulate)
    patient = next(each for each in cohort.iterdir() if each.is_dir())
    subprocess.run([sys.executable, HERE / "as_dicom.py", patient / "exam", scratch / DICOM], check=True)
    if peer and size != "large":
        venc_mm_s = 10 * json.loads((patient / "facts.json").read_text())["venc_cm_s"]
        # With and without the one thread of BLAS that we use; its better figure counts.
        for setting in ((), ("OPENBLAS_NUM_THREADS=1",)):
            command = ("env", *setting, peer, HERE / "peer.py", patient / "exam", venc_mm_s)
            timings.stages("peer", *command, whole="files to WSS")
    for name, arguments in commands(patient, out).items():
        timings.process(f"command: {name}", COMMAND, *arguments)
    for way, script in (WAYS | ({"network": "stages.py"} if size == "paper" else {})).items():
        timings.stages(way, sys.executable, HERE / script, way, patient)
    return timings


def print_ratios(timings):
    for ours, theirs in RIVALS.items():
        if theirs in timings.seconds:
            speed = timings.seconds[theirs] / timings.seconds[ours]
            memory = (
                f", {timings.gb[ours] / timings.gb[theirs]:.2f} of the memory" if ours in timings.gb else ""
            )
            print(f"{ours:34}{speed:5.1f}× the speed of {theirs}{memory}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--peer", help="It is not run on the large exam, which it has no memory for.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(100_000))
    options = parser.parse_args()
    processor = re.search(r"model name.*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or platform.machine()
    print(f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}")
    found = {}
    for size in options.sizes:
        print(f"\n== {size}, seed {options.seed}", flush=True)
        with TemporaryDirectory() as scratch:
            found[size] = measure(size, options.seed, options.peer, Path(scratch))
        print_ratios(found[size])
    if {"paper", "large"} <= found.keys():
        paper, large = found["paper"], found["large"]
        longer = large.seconds[FILES_TO_WSS] / paper.seconds[FILES_TO_WSS]
        larger = large.gb[FILES_TO_WSS] / paper.gb[FILES_TO_WSS]
        print(f"\nTen times the voxels: {longer:.1f}× the time, {larger:.1f}× the memory")


if __name__ == "__main__":
    main()
