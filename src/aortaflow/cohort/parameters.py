"""What can be set in a study, besides the parameters of each step."""

from dataclasses import dataclass

from aortaflow.core.parameters import Parameters, parameter


@dataclass(frozen=True, kw_only=True)
class StudyParameters(Parameters):
    methods: str = parameter(
        "flow,magnitude,level-set",
        "What to run, with commas between: level-set, flow, magnitude or model files.",
    )
    others: str = parameter(
        "",
        "Other tools' masks to score, with commas between: NAME is the file NAME.* in each patient's folder.",
    )
    leave_one_out: bool = parameter(
        False, "Also train a U-Net without each patient, and score that patient with it."
    )


def listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
