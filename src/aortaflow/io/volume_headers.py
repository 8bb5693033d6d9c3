"""Which reader a volume file needs."""

import re

from aortaflow.io.files import File
from aortaflow.io.nifti import read_nifti
from aortaflow.io.nrrd import read_nrrd
from aortaflow.io.volume import Volume

EXTENSION = re.compile(r"(\.seq|\.seg)?\.nrrd$|\.nii(\.gz)?$", re.IGNORECASE)


def is_volume(name: str) -> bool:
    return bool(EXTENSION.search(name))


def is_nrrd(name: str) -> bool:
    return name.lower().endswith(".nrrd")


def stem(name: str) -> str:
    return EXTENSION.sub("", name)


def read_header(file: File) -> Volume:
    return read_nrrd(file) if is_nrrd(file.name) else read_nifti(file)
