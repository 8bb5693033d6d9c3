"""What to look at before trusting the figures. Logic reads a notice's code, never its text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aortaflow.core.metrics import METRICS

# Said of every result of a model, so it is shown apart from what was found in this exam.
MODEL_SCOPE = "model_scope"
# Version 1 of each format stored only the text. These are the ones whose code matters, by a phrase of it.
CODES_OF_TEXTS = {
    "The files state no RR interval": "rr_inferred",
    "The files state no frame times": "times_assumed",
    "The files state no VENC": "no_venc",
    "prosthetic valves are unsupported": MODEL_SCOPE,
    "does not cut across the lumen": "plane_misses",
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
