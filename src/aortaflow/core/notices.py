"""What to look at before trusting the figures. Logic reads a notice's code, never its text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aortaflow.core.metrics import METRICS

# Said of every result of a model, so it is shown apart from what was found in this exam.
MODEL_SCOPE = "model_scope"
# Version 1 of each format stored only the text. Its code is found by a phrase; its place is lost.
CODES_OF_TEXTS = {
    "The files state no RR interval": "rr_inferred",
    "The files state no frame times": "times_assumed",
    "The files state no VENC": "no_venc",
    "prosthetic valves are unsupported": MODEL_SCOPE,
    "does not cut across the lumen": "plane_misses",
    "lossy compression": "lossy_compression",
    "All flow runs backward in frame": "reversed_frames",
    "were kept, but they may be wrong": "directions_suspected",
    "so flow volumes are unreliable": "background_phase",
    "Velocities were not unwrapped": "not_unwrapped",
    "voxels look wrapped": "residual_aliasing",
    "still jump": "residual_aliasing",
    "The contour bulges": "bulge",
    "The contour ends inside the image": "short_end",
    "no clear heartbeat": "unclear_systole",
    "no clear arch": "unclear_arch",
    "Look at the gaps between them": "pieces",
    "holds no heart chamber": "too_wide",
    "narrows sharply": "sharp_narrowing",
    "edge cuts the aorta": "clipped",
    "flows fast just outside": "flow_outside",
    "dark line or spot": "signal_void",
    "whole lumen is dark": "dark_lumen",
    "the level set disagree": "methods_disagree",
    "finds much more vessel": "part_missing",
    "no aorta to confirm": "unconfirmed",
    "contour stands there": "frames_held",
    "The mask narrows to a neck": "neck",
    "pieces. All count as wall": "mask_in_pieces",
    "is across a short bulge": "diameter_on_bulge",
    "Net flow runs towards": "backward_flow",
    "Check the contour, the phase offset": "flow_imbalance",
}


@dataclass(frozen=True)
class Notice:
    """Something that was found, and where.

    Attributes:
        code: A lasting name for its kind, such as "residual_aliasing".
        text: A sentence or two for the reader. The wording may change.
        place: The key of the region or plane that it concerns, or "" for everywhere.

    Example:
        >>> [notice.text for notice in result.notices if "net_flow_ml" in notice.figures]
    """

    code: str
    text: str
    place: str = ""

    @property
    def figures(self) -> tuple[str, ...]:
        """The keys of the figures that it undermines."""
        return tuple(key for key, metric in METRICS.items() if self.code in metric.undermined_by)

    def stored(self) -> dict[str, str]:
        return {"code": self.code, "text": self.text, "place": self.place}

    @classmethod
    def from_stored(cls, stored: str | Mapping[str, Any]) -> "Notice":
        if isinstance(stored, str):
            return cls(
                next((code for words, code in CODES_OF_TEXTS.items() if words in stored), "other"), stored
            )
        return cls(str(stored["code"]), str(stored["text"]), str(stored["place"]))


class HasNotices:
    @property
    def warnings(self) -> tuple[str, ...]:
        """The texts of the notices."""
        return tuple(dict.fromkeys(notice.text for notice in self.notices))  # type: ignore[attr-defined]

    def has_notice(self, *codes: str) -> bool:
        return any(notice.code in codes for notice in self.notices)  # type: ignore[attr-defined]


def without(notices: Iterable[Notice], *codes: str) -> tuple[Notice, ...]:
    return tuple(notice for notice in notices if notice.code not in codes)


def undermining(notices: Iterable[Notice], key: str) -> tuple[Notice, ...]:
    """Those that undermine the figure of this key."""
    return tuple(each for each in notices if key in METRICS and each.code in METRICS[key].undermined_by)
