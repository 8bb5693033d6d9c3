"""The acquisitions among a listing's files, of whatever format."""

from aortaflow.core.progress import Progress
from aortaflow.io.files import File, Listing
from aortaflow.io.grouping import acquisitions_of
from aortaflow.io.scalar_volumes import is_magnitude_name, plain_stack
from aortaflow.io.stack import Acquisition, Stack
from aortaflow.io.vector_volumes import vector_acquisition
from aortaflow.io.volume import Volume
from aortaflow.io.volume_headers import is_volume, read_header, stem


def discover(listing: Listing, progress: Progress) -> list[Acquisition]:
    """From headers alone. pydicom, which is slow to import, is left out where there is nothing for it."""
    by_name = {file.name.lower(): file for file in listing.files}
    volumes = []
    for file in listing.files:
        if is_volume(file.name):
            with listing.noting_problems():
                volumes.append(read_header(file))
    scalars = [each for each in volumes if each.components == 1 and not _is_mask(each)]
    pairs = [(each, vector_acquisition(each, scalars, by_name)) for each in volumes if each.components > 1]
    others = [file for file in listing.files if not is_volume(file.name) and not file.name.endswith(".json")]
    stacks = _dicom_stacks(others, listing, progress) + _volume_stacks(scalars, by_name, listing)
    listing.series = [f"{each.name}: {each.describe()}" for each in stacks]
    # One frame of vectors with no magnitude is more likely a transform.
    return acquisitions_of(stacks) + [pair for each, pair in pairs if each.frames > 1 or pair.complete]


def _is_mask(volume: Volume) -> bool:
    """Masks are saved as bytes, which velocities never are."""
    return volume.dtype.itemsize == 1 and not is_magnitude_name(volume.file.base_name)


def _dicom_stacks(files: list[File], listing: Listing, progress: Progress) -> list[Stack]:
    if not files:
        return []
    from aortaflow.io.dicom.images import find_images
    from aortaflow.io.dicom.stacks import stacks_of

    return stacks_of(find_images(files, listing.problems, progress))


def _volume_stacks(volumes: list[Volume], by_name: dict[str, File], listing: Listing) -> list[Stack]:
    stacks, converted = [], []
    for volume in volumes:
        with listing.noting_problems():
            if sidecar := by_name.get(f"{stem(volume.file.name)}.json".lower()):
                from aortaflow.io.dcm2niix import with_sidecar

                if described := with_sidecar(volume, sidecar):
                    converted.append(described)
                    continue
            stacks.append(plain_stack(volume))
    if converted:
        from aortaflow.io.dcm2niix import converted_stacks

        stacks += converted_stacks(converted)
    return stacks
