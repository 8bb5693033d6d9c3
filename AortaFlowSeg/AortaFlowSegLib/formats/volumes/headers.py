"""Which reader a volume file needs."""

import re

from AortaFlowSegLib.formats.files import File
from AortaFlowSegLib.formats.volumes.nifti import read_nifti
from AortaFlowSegLib.formats.volumes.nrrd import read_nrrd
from AortaFlowSegLib.formats.volumes.volume import Volume

EXTENSION = re.compile(r"(\.seq|\.seg)?\.nrrd$|\.nii(\.gz)?$", re.IGNORECASE)


def is_volume(name: str) -> bool:
    return bool(EXTENSION.search(name))


def is_nrrd(name: str) -> bool:
    return name.lower().endswith(".nrrd")


def stem(name: str) -> str:
    return EXTENSION.sub("", name)


def read_header(file: File) -> Volume:
    return read_nrrd(file) if is_nrrd(file.name) else read_nifti(file)
