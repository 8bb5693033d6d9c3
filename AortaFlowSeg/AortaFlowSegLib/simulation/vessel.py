"""A vessel or chamber other than the aorta."""

from dataclasses import dataclass

from AortaFlowSegLib.simulation.tube import Tube


@dataclass(frozen=True, eq=False)
class Vessel:
    tube: Tube
    curve: str  # which of the heartbeat's flows it follows
    share: float  # of that flow
    shares: tuple[float, ...] | None = None  # a further factor at each knot, where flow joins or leaves
    walls_mm: tuple[float, ...] | None = None  # thickness at each knot, where it has muscle
    origin_mm: float = 0.0  # the aorta's station at which a branch leaves
