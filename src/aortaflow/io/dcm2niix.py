"""dcm2niix's NIfTI as stacks. A sidecar repeats DICOM tags, so the makers' rules apply to it."""

import json
import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aortaflow.core.arrays import Floats
from aortaflow.core.errors import InputError
from aortaflow.io.dicom.images import origin_of
from aortaflow.io.dicom.sampling import Sampling, as_meant_by
from aortaflow.io.dicom.stacks import check_frames
from aortaflow.io.dicom.tags import Tags
from aortaflow.io.dicom.vendors.rules import channel_of, maker_of
from aortaflow.io.files import File, Steps, reading
from aortaflow.io.scans import grouped
from aortaflow.io.stack import Layout, Stack
from aortaflow.io.volume import Volume, stem

MAX_SIDECAR_BYTES = 1 << 20
SAME_KEYWORDS = (
    "Manufacturer",
    "ImageType",
    "SequenceName",
    "PulseSequenceName",
    "SeriesDescription",
    "ProtocolName",
    "SeriesNumber",
    "AcquisitionNumber",
    "MRAcquisitionType",
    "PatientID",
    "StudyInstanceUID",
    "SeriesInstanceUID",
)
# Philips classic gives a file per frame, with the trigger time in its name unless that is 0.
TRIGGER_SUFFIX = re.compile(r"_t(\d+)(?=$|[_.])")
PER_SLICE = "converted slice by slice from an Interoperability export, so open the original DICOM"


class Converted(NamedTuple):
    volume: Volume
    sidecar: File
    tags: Tags
    time_ms: float
    sampling: Sampling


def with_sidecar(volume: Volume, sidecar: File) -> Converted | None:
    """None if the JSON is not a converter's."""
    with reading(sidecar.name), sidecar.open() as stream:
        facts = json.loads(stream.read(MAX_SIDECAR_BYTES).decode(errors="replace"), strict=False)
    if not isinstance(facts, dict) or not {"ImageType", "SeriesNumber", "Manufacturer"} & facts.keys():
        return None
    if volume.frames == 2 and "TriggerDelayTime" in facts and TRIGGER_SUFFIX.search(volume.file.base_name):
        raise InputError(
            f"{volume.file.name} holds two images of one frame, such as a magnitude and an angiogram, "
            "and does not say which is which. Open the original DICOM instead."
        )
    texts = {key: _as_dicom(facts[key]) for key in SAME_KEYWORDS if key in facts}
    texts["ImageOrientationPatient"] = _as_dicom(facts.get("ImageOrientationPatientDICOM", ""))
    texts["InPlanePhaseEncodingDirection"] = _as_dicom(facts.get("InPlanePhaseEncodingDirectionDICOM", ""))
    texts["SeriesTime"] = _as_dicom(facts.get("AcquisitionTime", ""))
    try:
        volume = _as_displayed(volume, facts)
        suffix = TRIGGER_SUFFIX.search(stem(volume.file.base_name))
        time_ms = float(facts.get("TriggerDelayTime") or (suffix[1] if suffix else 0))
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {sidecar.name}: its scaling or time is damaged.") from error
    texts["RescaleSlope"] = str(volume.rescale[0])
    texts["RescaleIntercept"] = _as_dicom(facts.get("PhilipsRescaleIntercept", volume.rescale[1]))
    tags = Tags.of_texts(texts)
    return Converted(volume, sidecar, tags, time_ms, as_meant_by(maker_of(tags), _sampling(facts)))


def _sampling(facts: dict[str, Any]) -> Sampling:
    def number(key: str) -> float:
        value = facts.get(key)
        return float(value) if isinstance(value, int | float) and 0 < value < 1e6 else 0.0

    return Sampling(
        frequency_steps=number("BaseResolution") or number("FrequencyEncodingSteps"),
        phase_steps=number("AcquisitionMatrixPE"),
        phase_direction=str(facts.get("InPlanePhaseEncodingDirectionDICOM"))[:3],
        phase_resolution=number("PhaseResolution") or number("PercentSampling") / 100,
        phase_field_of_view=number("PercentPhaseFOV") / 100,
        slice_steps=number("PhaseEncodingStepsOutOfPlane"),
        thickness_mm=number("SliceThickness"),
        step_ms=1000 * number("RepetitionTime"),
    )


def _as_dicom(value: Any) -> str:
    return "\\".join(map(str, value)) if isinstance(value, list) else str(value)


def _as_displayed(volume: Volume, facts: dict[str, Any]) -> Volume:
    """By default dcm2niix divides Philips' displayed value, which is cm/s, by both of its slopes."""
    if not (facts.get("UsePhilipsFloatNotDisplayScaling") and facts.get("PhilipsScaleSlope")):
        return volume
    stated = float(facts["PhilipsRescaleSlope"])
    slope, intercept = (each * stated * float(facts["PhilipsScaleSlope"]) for each in volume.rescale)
    # Where it has kept the stored integers, the sidecar has more digits of their slope than the header.
    return replace(
        volume, rescale=(stated if math.isclose(slope, stated, rel_tol=0.01) else slope, intercept)
    )


def converted_stacks(files: list[Converted]) -> list[Stack]:
    def series(each: Converted) -> tuple[object, ...]:
        return TRIGGER_SUFFIX.sub("", stem(each.volume.file.name)), each.volume.frames > 1 and each.volume

    stacks = [_stack(sorted(group, key=lambda each: each.time_ms)) for group in grouped(files, series)]
    stacks = [stack for stack in stacks if stack.channel.kind != "other"]
    stacks = [_placed(stack, alone=len(near) == 1) for near in grouped(stacks, _folder) for stack in near]
    # A series number is the shorter name, where it tells the files apart.
    named = []
    for same in grouped(stacks, lambda stack: (stack.origin.study, stack.origin.number)):
        named += [replace(same[0], key=str(same[0].origin.number))] if len(same) == 1 else same
    return named


def _folder(stack: Stack) -> str:
    return stack.files[0].folder


def _placed(stack: Stack, *, alone: bool) -> Stack:
    """Sidecars seldom name the study, so the folder does; the one above, where each series has its own."""
    folder = _folder(stack).rpartition("/")[0] if alone else _folder(stack)
    return replace(stack, origin=replace(stack.origin, study=(*stack.origin.study, folder)))


def _stack(frames: list[Converted]) -> Stack:
    volume, _, tags, _, sampling = frames[0]
    name = TRIGGER_SUFFIX.sub("", volume.file.name) if len(frames) > 1 else volume.file.name
    with reading(frames[0].sidecar.name):
        origin, channel = origin_of(tags, "NIfTI"), channel_of(tags)

    def layout() -> Layout:
        return replace(
            volume.layout() if len(frames) == 1 else _layout_of_frames(frames, name),
            acquired_spacing_mm=sampling.spacing_mm(volume.grid, origin.row_and_column),
            acquired_step_ms=sampling.step_ms,
        )

    x, y, z = volume.grid.ijk_to_ras[:3, 3].tolist()
    return Stack(
        key=stem(name.rpartition("/")[2]),
        name=name,
        channel=channel,
        origin=replace(origin, identity=None),
        shape=(volume.frames * len(frames), *volume.grid.shape),
        plane=volume.grid.steps[1:],
        files=tuple(file for each in frames for file in (each.volume.file, each.sidecar)),
        layout=layout,
        corner=(x, y, z),
        span_ms=frames[-1].time_ms - frames[0].time_ms,
        remark=PER_SLICE if volume.grid.shape[0] == 1 and "MFSPLIT" in tags.words("ImageType") else "",
    )


def _layout_of_frames(frames: list[Converted], name: str) -> Layout:
    grid = frames[0].volume.grid
    for index, each in enumerate(frames):
        if not each.volume.grid.matches(grid):
            raise InputError(
                f"Frame {index} of {name} ({each.volume.file.name}) is on another grid than frame 0."
            )
    times = np.array([each.time_ms for each in frames])
    check_frames(times, 0, name)

    def fill(target: Floats) -> Steps:
        for index, each in enumerate(frames):
            yield from ((index + done) / len(frames) for done in each.volume.fill(target[index : index + 1]))

    return Layout(grid=grid, frames=len(frames), times_ms=times, fill=fill)
