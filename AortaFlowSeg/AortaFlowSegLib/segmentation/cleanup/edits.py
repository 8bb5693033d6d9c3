"""A clinician's clicks and dragged planes."""

from dataclasses import dataclass

from AortaFlowSegLib.anatomy.landmarks import Point

Plane = tuple[Point, Point]  # a point in it and its normal, which may face either way


@dataclass(frozen=True, kw_only=True)
class Edits:
    keep: tuple[Point, ...] = ()  # in vessels to add
    remove: tuple[Point, ...] = ()  # in vessels to drop
    valve: Plane | None = None  # where the aorta starts
    end: Plane | None = None  # where it ends

    def __bool__(self) -> bool:
        return bool(self.keep or self.remove) or self.valve is not None or self.end is not None


NO_EDITS = Edits()
