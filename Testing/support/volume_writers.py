"""A Scan as NIfTI and NRRD, written by nibabel, pynrrd and dcm2niix."""

import shutil
import subprocess

import nibabel
import nrrd
import numpy as np
import pytest

from support.scan import AXES

needs_dcm2niix = pytest.mark.skipif(not shutil.which("dcm2niix"), reason="dcm2niix is not installed")


def dcm2niix(dicom, folder, *options):
    folder.mkdir(exist_ok=True)
    command = ["dcm2niix", "-z", "y", "-f", "%p_%s", *options, "-o", folder, dicom]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def save_nifti(path, scan, values):
    """`values` is [..., slice, row, column]."""
    affine = np.eye(4)
    affine[:3] = np.column_stack([*scan.steps, scan.origin]) * [[-1], [-1], [1]]
    nibabel.save(nibabel.Nifti1Image(np.asarray(values).T, affine), path)
    return path


def save_nrrd(path, scan, values, kinds="domain domain domain list", *, space="LPS", **fields):
    """`values` has the axes of `kinds`, reversed."""
    kinds = kinds.split()
    signs = (-1, -1, 1) if space == "RAS" else (1, 1, 1)
    steps = iter(scan.steps * signs)
    header = {
        "space": {"LPS": "left-posterior-superior", "RAS": "right-anterior-superior"}[space],
        "space directions": [next(steps) if kind == "domain" else [np.nan] * 3 for kind in kinds],
        "space origin": np.multiply(scan.origin, signs),
        "kinds": kinds,
    }
    if "list" in kinds and values.shape[::-1][kinds.index("list")] == len(scan.times):
        header["units"] = ["ms" if kind == "list" else "" for kind in kinds]
        header[f"axis {min(kinds.index('list'), 3)} index values"] = " ".join(map(str, scan.times))
    nrrd.write(str(path), np.asarray(values), header | fields, index_order="C", compression_level=1)
    return path


def sequences(scan, folder, *, per_cm_s=10, **fields):
    """As Slicer saves SlicerHeart's flow field."""
    folder.mkdir(parents=True, exist_ok=True)
    fields = {
        "measurement frame": np.eye(3),
        "SlicerHeart.velocityUnit": "mm/s",
        "SlicerHeart.vencCmPerSec": ",".join(map(str, scan.venc)),
        **fields,
    }
    save_nrrd(folder / "magnitude.seq.nrrd", scan, scan.magnitude.astype(np.int16))
    save_nrrd(
        folder / "velocity.seq.nrrd",
        scan,
        (per_cm_s * scan.velocity).astype(np.float32),
        "vector domain domain domain list",
        **{key: value for key, value in fields.items() if value is not None},
    )
    return folder


def plain(
    scan, folder, extension=".nii.gz", names=("mag", *(f"flow_{axis}" for axis in AXES)), components=None
):
    """Four files in cm/s that say nothing of themselves."""
    folder.mkdir(parents=True, exist_ok=True)
    components = scan.velocity if components is None else components
    for name, values in zip(names, [scan.magnitude, *np.moveaxis(components, -1, 0)], strict=True):
        (save_nrrd if extension == ".nrrd" else save_nifti)(
            folder / (name + extension), scan, values.astype("f4")
        )
    return folder
