"""Time and peak memory of whole processes and of each stage, beside the peer's.

python Testing/benchmarks/speed.py [--peer PYTHON] [--seed N] [--network] [small paper large]

PYTHON is a Python 3.12 with slicerheart-4dflow==0.5.0, vtk and pynrrd. Linux only.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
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
PEER_STAGES = {
    "read": "read",
    "correct": "correct",
    "level set": "segment",
    "U-Net": "segment",
    "parabola": "wss",
}


def process(*command):
    """Seconds, peak GB and what was printed."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        printed = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, printed
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, printed


def stages(*command):
    return json.loads(process(*command)[2].splitlines()[-1])


def commands(patient, out):
    exam, truth = patient / "exam", patient / "truth.nrrd"
    return {
        "analyse --no-report": ("analyse", exam, "--out", out, "--no-report"),
        "analyse": ("analyse", exam, "--out", out),
        "segment": ("segment", exam, "--out", out / "mask.nrrd"),
        "compare": ("compare", out / "mask.nrrd", truth),
        "--help": ("--help",),
    }


def measure(patient, out, peer, network):
    peer_stages = {}
    if peer:
        venc_mm_s = 10 * json.loads((patient / "facts.json").read_text())["venc_cm_s"]
        peer_seconds, peer_gb, printed = process(peer, HERE / "peer.py", patient / "exam", venc_mm_s)
        peer_stages = json.loads(printed.splitlines()[-1])
        print(f"{'peer, files to WSS':36}{peer_seconds:7.2f} s{peer_gb:6.2f} GB")
    for name, arguments in commands(patient, out).items():
        seconds, gb, _ = process(COMMAND, *arguments)
        compared = peer and name == "analyse --no-report"
        ratio = (
            f"  {peer_seconds / seconds:.1f}× the speed, {gb / peer_gb:.2f} of the memory" if compared else ""
        )
        print(f"{'command: ' + name:36}{seconds:7.2f} s{gb:6.2f} GB{ratio}", flush=True)
    for way in ("library", "console", "panel", *["network"] * network):
        for name, seconds in stages(sys.executable, HERE / "stages.py", way, patient / "exam").items():
            theirs = peer_stages.get(PEER_STAGES.get(name)) if way == "library" else None
            ratio = f"  peer {theirs:.2f} s: {theirs / seconds:.1f}×" if theirs else ""
            print(f"{way + ': ' + name:36}{seconds:7.2f} s{ratio}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--peer", help="It is not run on the large exam, which it has no memory for.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(100_000))
    parser.add_argument("--network", action="store_true", help="Also time the paper's network in torch.")
    options = parser.parse_args()
    for size in options.sizes:
        print(f"\n== {size}, seed {options.seed}", flush=True)
        with TemporaryDirectory() as name:
            scratch = Path(name)
            process(COMMAND, "simulate", "--out", scratch, "--count", 1, "--seed", options.seed, *SIZES[size])
            peer = options.peer if size != "large" else None
            measure(next(scratch.iterdir()), scratch / "out", peer, options.network and size == "paper")


if __name__ == "__main__":
    main()
