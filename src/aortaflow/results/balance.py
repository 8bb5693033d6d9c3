"""Flow in the other vessels against the aorta's: Qp/Qs, and the balance across the arch."""

from collections.abc import Iterable, Iterator

import numpy as np

from aortaflow.anatomy.branches import BRANCHES
from aortaflow.core.notices import Notice
from aortaflow.haemodynamics.flow import Plane
from aortaflow.results.findings import UNBRANCHED
from aortaflow.results.quality import UNKNOWN, Check

# Each of five planes is a few per cent out, small arteries leave unmeasured, and a branch two voxels wide
# may be a third out.
MOST_IMBALANCE = 0.2
# Without a shunt the two flows are equal, as far as two planes can tell.
USUAL_QP_QS = (0.8, 1.25)


def systemic_flow(planes: dict[str, Plane]) -> float | None:
    return _flow(planes, UNBRANCHED["ascending"])


def qp_qs(planes: dict[str, Plane]) -> float | None:
    pulmonary, systemic = _flow(planes, ["main_pulmonary"]), systemic_flow(planes)
    return pulmonary / systemic if pulmonary is not None and systemic and systemic > 0 else None


def shunt_notices(planes: dict[str, Plane]) -> Iterator[Notice]:
    ratio = qp_qs(planes)
    if ratio is not None and not USUAL_QP_QS[0] <= ratio <= USUAL_QP_QS[1]:
        yield Notice(
            "pulmonary_flow",
            f"Qp/Qs is {ratio:.2f}. Before taking that for a shunt, check that the plane cuts the whole "
            "pulmonary trunk and nothing else.",
            "main_pulmonary",
        )


def arch_balance(planes: dict[str, Plane], *, judged: bool) -> Iterator[Check]:
    """What enters the arch leaves it. Not `judged` where a fault of the mask already explains a mismatch."""
    entering, descending = (_flow(planes, UNBRANCHED[name]) for name in ("ascending", "descending"))
    branches = [flow for name in BRANCHES if (flow := _flow(planes, [name])) is not None]
    name, label = "arch_balance", "Flow across the arch"
    if entering is None or descending is None:
        return
    if entering <= 0 or len(branches) < len(BRANCHES):
        yield Check(name, label, f"{UNKNOWN}: {len(branches)} of 3 branches measured", known=False)
        return
    share = (descending + sum(branches)) / entering
    caveat = (
        f"The branches and the descending aorta carry {share:.0%} of the ascending aorta's flow. "
        "Check the contour, the phase offset and aliasing, and look for collaterals."
    )
    wrong = abs(share - 1) > MOST_IMBALANCE
    value = f"{share:.0%} of the inflow leaves"
    yield Check(name, label, value, caveat * (wrong and judged), "flow_imbalance", known=judged)


def _flow(planes: dict[str, Plane], names: Iterable[str]) -> float | None:
    """Mean flow, which needs no RR."""
    flows = [flow for name in names if name in planes and (flow := planes[name].mean_flow_ml_s) is not None]
    return float(np.median(flows)) if flows else None
