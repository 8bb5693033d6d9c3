"""The pixels of DICOM images."""

import io
import warnings
from collections.abc import Iterator
from contextlib import chdir, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pydicom
from pydicom import uid

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.io.dicom.images import Image
from aortaflow.io.files import READ_ERRORS, Steps, cannot_read
from aortaflow.io.scans import grouped

PLAIN_SYNTAXES = frozenset({uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, ""})
LOSSY_SYNTAXES = frozenset(
    {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000}
)
# What SimpleITK needs to decode pixels. Without the rest, it applies no rescale of its own.
PIXEL_KEYWORDS = (
    "Rows",
    "Columns",
    "NumberOfFrames",
    "SamplesPerPixel",
    "PhotometricInterpretation",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
    "PixelData",
)
REPORT_EVERY = 50
# An angiogram is dark wherever nothing flows. Images that differ by less are two magnitudes.
BRIGHTER = 1.2


class Placed(NamedTuple):
    image: Image
    frame: int
    slice: int

    def place(self, name: str) -> str:
        return f"{name}, slice {self.slice}, frame {self.frame}"


def is_cut_short(image: Image) -> bool:
    header = image.header
    return header.syntax in PLAIN_SYNTAXES and header.pixel_offset + header.pixel_bytes > image.file.size


def fill(placed: list[Placed], copies: list[Placed], name: str, target: Floats) -> Steps:
    """Read the rescaled images into [t, k, j, i], and make sure that copies are copies."""
    for count, (each, stored) in enumerate(_stored(placed, name), 1):
        _rescale(stored, each.image, target[each.frame, each.slice])
        if count % REPORT_EVERY == 0:
            yield count / len(placed)
    copy = np.empty_like(target[0, 0])
    for each, stored in _stored(copies, name):
        _rescale(stored, each.image, copy)
        if not np.array_equal(copy, target[each.frame, each.slice]):
            raise InputError(
                f"There are two different images for {each.place(name)}, one in {each.image.file_name}."
            )
    yield 1.0


def fill_brighter(twins: list[tuple[Placed, Placed]], name: str, target: Floats) -> Steps:
    """Read the magnitude, where each place also has an angiogram and no header says which is which."""

    def layer(each: Placed) -> tuple[tuple[float, float], bool]:
        return each.image.look.rescale, bool(each.image.look.channel.direction)

    ordered = [sorted(pair, key=lambda each: (layer(each), each.image.number)) for pair in twins]
    first, second = ([pair[index] for pair in ordered] for index in (0, 1))
    other = np.empty_like(target)
    yield from (done / 2 for done in fill(first, [], name, target))
    yield from (0.5 + done / 2 for done in fill(second, [], name, other))
    means = np.array([target.mean(axis=(2, 3)), other.mean(axis=(2, 3))])
    # Where the file keeps the two apart, by their headers or one after the other, they are judged as wholes.
    in_turn = max(each.image.number for each in first) < min(each.image.number for each in second)
    if in_turn or not set(map(layer, first)) & set(map(layer, second)):
        means[:] = means.mean(axis=(1, 2), keepdims=True)
    if not means.max(axis=0).sum() > BRIGHTER * means.min(axis=0).sum():
        raise InputError(
            f"There are two magnitude images for each place in {name}, and neither is clearly brighter. "
            "The private tags that tell the magnitude from the angiogram were removed; export it with them."
        )
    target[means[1] > means[0]] = other[means[1] > means[0]]


def _rescale(stored: np.ndarray, image: Image, target: Floats) -> None:
    slope, intercept = image.look.rescale
    target[...] = stored
    if slope != 1:
        target *= slope
    if intercept:
        target += intercept


def _stored(placed: list[Placed], name: str) -> Iterator[tuple[Placed, np.ndarray]]:
    for in_file in grouped(placed, lambda each: each.image.file):
        image = in_file[0].image
        try:
            pixels = _plain(image) if image.header.syntax in PLAIN_SYNTAXES else _decoded(image)
        except READ_ERRORS as error:
            raise InputError(cannot_read(f"{in_file[0].place(name)} ({image.file_name})", error)) from error
        for each in in_file:
            yield each, pixels[each.image.number]


def _plain(image: Image) -> np.ndarray:
    look, header = image.look, image.header
    allocated, stored = look.bits
    count = image.total * look.shape[0] * look.shape[1]
    size = count * allocated // 8
    if header.pixel_bytes not in (size, size + size % 2):
        raise ValueError("its pixels do not match its rows and columns")
    with image.file.open() as stream:
        stream.seek(header.pixel_offset)
        raw = stream.read(size)
        stream.read(2)  # a zip checks a file on reaching its end
    if len(raw) < size:
        raise EOFError
    pixels = np.frombuffer(raw, f"<{'i' if look.signed else 'u'}{allocated // 8}")
    if unused := allocated - stored:  # these bits may hold anything
        pixels = pixels << unused >> unused if look.signed else pixels & (1 << stored) - 1
    return pixels.reshape(image.total, *look.shape)


def _decoded(image: Image) -> np.ndarray:
    with image.file.open() as stream:
        content = stream.read()
    syntax = uid.UID(image.header.syntax, pydicom.config.IGNORE)
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):  # pydicom pads short data
            dataset = pydicom.dcmread(io.BytesIO(content), specific_tags=list(PIXEL_KEYWORDS))
            by_pydicom = syntax in (uid.RLELossless, uid.DeflatedExplicitVRLittleEndian)
            pixels = dataset.pixel_array if by_pydicom else decoded_by_itk(dataset)
        return pixels.reshape(image.total, *image.look.shape)
    except Exception as error:  # decoders fail on damaged bytes in many ways
        raise ValueError(
            f"it is cut short, damaged or in an unsupported compression ({syntax.name})"
        ) from error


def decoded_by_itk(dataset: pydicom.Dataset) -> np.ndarray:
    """pydicom's JPEG decoders are plug-ins that Slicer lacks; SimpleITK has them all, but only for files."""
    import SimpleITK as sitk

    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = (
        uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    )
    dataset.SOPInstanceUID = uid.generate_uid()
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "pixels.dcm"
        dataset.save_as(path)
        plain = scratch.isascii()  # ITK may abort on any other path
        with nullcontext() if plain else chdir(scratch):
            image = sitk.ReadImage(str(path) if plain else path.name, imageIO="GDCMImageIO")
        return sitk.GetArrayFromImage(image)
