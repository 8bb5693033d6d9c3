"""The formats that an exam is read from. A new format is one file, and one entry in READERS."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aortaflow.core.progress import Progress
from aortaflow.io.files import File, Listing
from aortaflow.io.flownet import find_in_hdf5
from aortaflow.io.grouping import acquisitions_of
from aortaflow.io.mrstruct import find_in_matlab
from aortaflow.io.parrec import find_in_parrec
from aortaflow.io.stack import Acquisition, Stack
from aortaflow.io.volume_exams import find_in_volumes


class Reader(NamedTuple):
    """`find` reads only the headers of its files, and notes on the listing those that it cannot read.

    It returns an Acquisition for each whole exam, or Stacks, which are then grouped into exams.
    """

    suffixes: tuple[str, ...]  # in lower case
    find: Callable[[list[File], Listing, Progress], Sequence[Stack | Acquisition]]


def _find_in_dicom(files: list[File], listing: Listing, progress: Progress) -> list[Stack]:
    # pydicom is slow to import.
    from aortaflow.io.dicom.images import find_images
    from aortaflow.io.dicom.stacks import stacks_of

    return stacks_of(find_images(files, listing.problems, progress))


DICOM = Reader(("",), _find_in_dicom)
# A file goes to the first that knows its suffix. DICOM files have any name, so that reader stays last.
READERS = [
    Reader((".nrrd", ".nii", ".nii.gz", ".json"), find_in_volumes),
    Reader((".par", ".rec"), find_in_parrec),
    Reader((".mat",), find_in_matlab),
    Reader((".h5", ".hdf5"), find_in_hdf5),
    DICOM,
]


def reader_of(name: str) -> Reader:
    return next(reader for reader in READERS if name.lower().endswith(reader.suffixes))


def discover(listing: Listing, progress: Progress) -> list[Acquisition]:
    """The acquisitions among a listing's files."""
    found: list[Stack | Acquisition] = []
    for reader in READERS:
        if files := [file for file in listing.files if reader_of(file.name) is reader]:
            found += reader.find(files, listing, progress)
    stacks = [each for each in found if isinstance(each, Stack)]
    # Only the first few are shown, so those that say why they are no exam lead.
    listing.series = [
        f"{each.name}: {each.describe()}" for each in sorted(stacks, key=lambda s: not s.remark)
    ]
    acquisitions = acquisitions_of(stacks) + [each for each in found if isinstance(each, Acquisition)]
    # A stray HDF5 file beside an exam is no reason to install anything.
    if listing.missing_package and not any(each.complete for each in acquisitions):
        raise listing.missing_package
    return acquisitions
