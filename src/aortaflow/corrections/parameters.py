"""What users can choose about the corrections."""

from dataclasses import dataclass

from aortaflow.core.parameters import Parameters, parameter


@dataclass(frozen=True, kw_only=True)
class PreparationParameters(Parameters):
    corrections: bool = parameter(True, "Correct the phase offset, wrapped velocities and wrong directions.")
    correct_offset: bool = parameter(True, "Subtract the phase offset that static tissue shows.")
    offset_fit: str = parameter(
        "robust",
        "The robust fit leaves out air, vessels and fold-over; the plain fit is the paper's.",
        choices=("robust", "plain"),
    )
    unwrap: bool = parameter(True, "Restore velocities that passed the VENC.")
    check_directions: bool = parameter(True, "Test the files' velocity directions against the flow.")
    directions: str | None = parameter(
        None,
        "Set the directions yourself: which of the files' components lies along each encoded direction. "
        "'+1,+2,+3' keeps the files' own; '+2,-1,+3' swaps the first two and negates the new second.",
    )
    frame: int | None = parameter(None, "The frame to work on, counted from 0. By default the systolic one.")
