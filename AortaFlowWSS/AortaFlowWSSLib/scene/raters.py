"""Several raters' masks as one ground truth, and how well they agree. A child process may import this."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import combinations
from typing import Any

from aortaflow.anatomy.regions import find_anatomy
from aortaflow.core import metrics
from aortaflow.core.mask import Mask
from aortaflow.results.agreement import compare, consensus
from aortaflow.results.tables import Table

AGREEMENT = "AortaFlow.raters"

# Per pair of masks: `first`, `second` (None for the consensus) and the scores of the whole aorta.
Agreements = list[dict[str, Any]]


def merged(raters: Mapping[str, Mask]) -> tuple[Mask, Agreements]:
    truth = consensus(list(raters.values()))
    anatomy = find_anatomy(truth)
    pairs: list[tuple[str, str | None]] = [*combinations(raters, 2), *((name, None) for name in raters)]
    return truth, [
        {"first": first, "second": second}
        | asdict(compare(raters[first], truth if second is None else raters[second], anatomy)["whole"])
        for first, second in pairs
    ]


def note_agreement(node: Any, agreements: Agreements) -> None:
    node.SetAttribute(AGREEMENT, json.dumps(agreements))


def agreement_of(node: Any) -> Agreements:
    """Empty for a mask that is no consensus."""
    return json.loads((node and node.GetAttribute(AGREEMENT)) or "[]")


def agreement_table(agreements: Agreements) -> Table:
    return Table(
        name="raters",
        title="Agreement between the raters",
        columns=(metrics.Metric("pair", "Masks"), *metrics.AGREEMENT),
        records=tuple(
            each | {"pair": f"{each['first']} – {each['second'] or 'consensus'}"} for each in agreements
        ),
    )
