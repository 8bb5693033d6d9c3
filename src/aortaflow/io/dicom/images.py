"""Every image in a heap of files, from the headers alone."""

import math
import re
import struct
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from aortaflow.core.exam import Identity
from aortaflow.core.progress import Progress
from aortaflow.io.dicom.sampling import Sampling, sampling_of
from aortaflow.io.dicom.tags import Header, Tags, Values, decimals, public, read_header
from aortaflow.io.dicom.vendors.rules import channel_of, maker_of
from aortaflow.io.dicom.vendors.standard import is_enhanced
from aortaflow.io.directions import from_lps
from aortaflow.io.files import READ_ERRORS, File, cannot_read
from aortaflow.io.stack import Channel, Origin

SHORTEST_WORD = 2  # an initial would match half of all names


def masked(file_name: str, patients: Iterable[Identity | None]) -> str:
    """With an asterisk for each word of a patient's name or ID.

    Messages end up in logs, and Siemens and many archives name files after the patient.
    """
    texts = (text for each in set(patients) if each for text in (each.patient_name, each.patient_id))
    private = {word.casefold() for text in texts for word in re.findall(r"[^\W_]+", text)}

    def shown(word: re.Match[str]) -> str:
        return "*" if len(word[0]) >= SHORTEST_WORD and word[0].casefold() in private else word[0]

    return re.sub(r"[^\W_]+", shown, file_name)


UID, POSITION, TRIGGER_TIME, TRIGGER_DELAY, SOP_CLASS, INSTANCE, FRAME_INDEX, ACQUIRED = (
    public(keyword)[0]
    for keyword in (
        "SOPInstanceUID",
        "ImagePositionPatient",
        "TriggerTime",
        "NominalCardiacTriggerDelayTime",
        "SOPClassUID",
        "InstanceNumber",
        "TemporalPositionIndex",
        "AcquisitionTime",
    )
)
MR_CLASSES = (b"1.2.840.10008.5.1.4.1.1.4", b"1.2.840.10008.5.1.4.1.1.4.1", b"1.2.840.10008.5.1.4.1.1.4.4")
REPORT_EVERY = 100
MAX_MM_OR_MS = 1e9
TIME_OF_DAY = re.compile(r"(\d\d):?(\d\d):?(\d\d?(?:\.\d+)?)?")
# Siemens may store a scan twice, with and without distortion correction.
DISTORTION_WORDS = frozenset({"ND", "DIS2D", "DIS3D"})


@dataclass(frozen=True, kw_only=True, eq=False)
class SeriesHeader:
    """All that a header says but the image's place and time, so that many images share one."""

    series: str
    origin: Origin
    channel: Channel
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]  # between rows, between columns
    bits: tuple[int, int]  # allocated, stored
    signed: bool
    rescale: tuple[float, float]
    rr_ms: float | None
    expected_frames: int
    sampling: Sampling
    lossy: bool  # now or at any time before
    may_be_angiogram: bool  # a magnitude whose header would be the same if it were one


class Image(NamedTuple):
    file: File
    header: Header  # without its values, which would fill the memory
    number: int  # among the images of its file
    total: int
    uid: bytes
    position: list[float]  # LPS
    time_ms: float | None
    look: SeriesHeader
    # These differ from image to image and are seldom needed, so they stay as they are stored.
    stored_order: bytes
    stored_time: bytes

    @property
    def order(self) -> int:
        """A number that rises from frame to frame in one slice; 0 if there is none."""
        if self.total > 1:
            return int.from_bytes(self.stored_order, "little")
        return int(digits) if (digits := self.stored_order.strip(b"\0 +")).isdigit() else 0

    @property
    def acquired_s(self) -> float | None:
        return seconds_of_day(self.stored_time.decode(errors="replace"))

    @property
    def file_name(self) -> str:
        return masked(self.file.name, [self.look.origin.identity])


def find_images(files: list[File], problems: list[str], progress: Progress) -> list[Image]:
    """The images that could be part of 4D flow. Damaged files are told of in `problems`."""
    looks, failures = _Looks(), []
    images: list[Image] = []
    with warnings.catch_warnings(action="ignore"):  # pydicom's remarks on sloppy headers
        for number, file in enumerate(files):
            if number % REPORT_EVERY == 0:
                progress("Reading the headers", number / len(files))
            try:
                images += _images_in(file, looks, images[-1].header.pixel_offset if images else 0)
            except READ_ERRORS as error:
                failures.append((file.name, cannot_read("{}", error)))
    patients = {image.look.origin.identity for image in images} if failures else set()
    problems += [problem.replace("{}", masked(name, patients), 1) for name, problem in failures]
    return images


def _images_in(file: File, looks: "_Looks", likely_bytes: int) -> list[Image]:
    with file.open() as stream:
        header = read_header(stream, likely_bytes)
    if header is None:
        return []
    if not header.pixel_offset:
        if header.frames[0].get(SOP_CLASS, b"").rstrip(b"\0 ") in MR_CLASSES:
            raise ValueError("it is cut short")
        return []
    images = []
    bare = Header([], *header[1:])
    total = len(header.frames)
    for index, values in enumerate(header.frames):
        if POSITION in values and (look := looks.of(values)):
            stored = values.get(FRAME_INDEX if total > 1 else INSTANCE, b""), values.get(ACQUIRED, b"")
            images.append(
                Image(file, bare, index, total, values.get(UID, b""), *_place(values), look, *stored)
            )
    return images


def _place(values: Values) -> tuple[list[float], float | None]:
    """Position and time."""
    delay, trigger = values.get(TRIGGER_DELAY), values.get(TRIGGER_TIME, b"").strip(b"\0 ")
    try:
        x, y, z = decimals(values[POSITION])
        (time,) = struct.unpack("<d", delay) if delay else decimals(trigger or b"0")
    except (ValueError, struct.error):
        x = y = z = time = math.nan
    if not abs(x) + abs(y) + abs(z) + abs(time) < MAX_MM_OR_MS:
        raise ValueError("its position or time is damaged")
    return [x, y, z], time if delay or trigger else None


def seconds_of_day(text: str) -> float | None:
    """None for midnight too, which is what anonymisers write."""
    match = TIME_OF_DAY.match(text.strip())
    return (3600 * int(match[1]) + 60 * int(match[2]) + float(match[3] or 0) or None) if match else None


class _Looks:
    """Interprets a header only if it differs from the earlier ones in a tag that interpreting consults."""

    def __init__(self) -> None:
        self._consulted: set[int] = set()
        self._known: dict[tuple[bytes | None, ...], SeriesHeader | None] = {}

    def of(self, values: Values) -> SeriesHeader | None:
        try:
            return self._known[tuple(map(values.get, self._consulted))]
        except KeyError:
            tags = Tags(values)
            look = _look(tags)
        if not tags.consulted <= self._consulted:
            self._consulted |= tags.consulted
            self._known.clear()
        self._known[tuple(map(values.get, self._consulted))] = look
        return look


def _look(tags: Tags) -> SeriesHeader | None:
    maker, channel = maker_of(tags), channel_of(tags)
    spacing = tags.numbers("PixelSpacing")
    rows, columns, allocated, stored, signed, samples = (
        int(tags.number(keyword) or 0)
        for keyword in (
            "Rows",
            "Columns",
            "BitsAllocated",
            "BitsStored",
            "PixelRepresentation",
            "SamplesPerPixel",
        )
    )
    if channel.kind == "other" or samples > 1 or tags.text("Modality") not in ("MR", ""):
        return None
    origin = origin_of(tags, "enhanced DICOM" if is_enhanced(tags) else "classic DICOM")
    if len(spacing) != 2 or not origin.row_and_column or not rows * columns or allocated not in (8, 16, 32):
        raise ValueError("its size, spacing or orientation is missing")
    return SeriesHeader(
        series=tags.text("SeriesInstanceUID"),
        origin=origin,
        channel=channel,
        shape=(rows, columns),
        spacing_mm=(spacing[0], spacing[1]),
        bits=(allocated, min(stored or allocated, allocated)),
        signed=signed == 1,
        rescale=maker.rescale(tags),
        rr_ms=_rr_ms(tags),
        expected_frames=int(tags.number("CardiacNumberOfImages") or 0),
        sampling=sampling_of(tags, maker),
        lossy=tags.number("LossyImageCompression") == 1 or bool(tags.text("LossyImageCompressionMethod")),
        may_be_angiogram=channel.kind == "magnitude" and maker.hides_angiograms(tags),
    )


def origin_of(tags: Tags, container: str) -> Origin:
    maker = maker_of(tags)
    orientation = tags.numbers("ImageOrientationPatient")
    row, column = from_lps(orientation[:3]), from_lps(orientation[3:])
    name, patient_id = tags.name("PatientName"), tags.name("PatientID")
    number = int(tags.number("SeriesNumber") or 0)
    return Origin(
        format=f"{maker.name} {container}".strip(),
        study=(f"{patient_id} {name}".strip(), tags.text("StudyInstanceUID")),
        scan_id=maker.scan_id(tags),
        acquisition=tags.text("AcquisitionNumber") if maker.numbers_scans else "",
        reference=tags.text("FrameOfReferenceUID"),
        time_s=seconds_of_day(tags.text("SeriesTime")),
        moment=" ".join(sorted(DISTORTION_WORDS.intersection(tags.words("ImageType")))),
        series=frozenset({f"{tags.text('SeriesInstanceUID')} {number}"}),
        number=number,
        description=tags.name("SeriesDescription"),
        is_2d=tags.text("MRAcquisitionType") == "2D",
        follows_slab=maker.follows_slab,
        slab_directions=maker.slab_directions,
        row_and_column=(row, column) if row and column else None,
        identity=Identity(name, patient_id, tags.text("StudyDate")) if name or patient_id else None,
    )


def _rr_ms(tags: Tags) -> float | None:
    rate = tags.number("HeartRate")
    stated = [
        *map(tags.number, ("NominalInterval", "CardiacRRIntervalSpecified", "RRIntervalTimeNominal")),
        rate and 60_000 / rate,
    ]
    if rr_ms := next((value for value in stated if value and value > 0), None):
        return rr_ms
    comment = re.search(r"\bRR (\d+)", tags.text("ImageComments"))
    return float(comment[1]) if comment else None
