"""Everything that a study found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from AortaFlowWSSLib.export.notes import NOT_COMPARABLE
from AortaFlowWSSLib.parameters import AnalysisParameters
from AortaFlowWSSLib.study.biomarkers import RaterAgreement, rater_agreement
from AortaFlowWSSLib.study.record import RATER_PAIR, Outcome
from AortaFlowWSSLib.study.table_one import Row, table_one


@dataclass(frozen=True, kw_only=True)
class Study:
    outcomes: Sequence[Outcome]
    methods: Sequence[str]
    options: Mapping[str, Any]
    stray_rows: Sequence[str] = ()  # why rows of patients.csv belong to no patient

    @property
    def parameters(self) -> AnalysisParameters:
        return AnalysisParameters.picked_from(self.options)

    @property
    def method_note(self) -> str:
        estimator, viscosity = self.parameters.estimator, self.parameters.viscosity_cp
        method = f"Unless marked parabola, WSS is by the {estimator} estimator; viscosity {viscosity:g} cP."
        return f"{method} {NOT_COMPARABLE}" if estimator == "fit" else method

    @cached_property
    def table(self) -> list[Row]:
        return table_one(self.outcomes, self.methods, self.parameters.estimator)

    @cached_property
    def raters(self) -> list[RaterAgreement]:
        return rater_agreement(self.outcomes)

    @cached_property
    def warnings(self) -> dict[str, list[str]]:
        """Whom each warning concerns: a patient, with their masks in brackets unless it is all of them."""
        concerned: dict[str, list[str]] = {}
        for each in self.outcomes:
            entries = each.record.entries if each.record else ()
            measured = [entry for entry in entries if entry.kind != RATER_PAIR and entry.figures]
            for text in dict.fromkeys(text for entry in measured for text in entry.warnings):
                masks = [entry.name for entry in measured if text in entry.warnings]
                which = "" if len(masks) == len(measured) else f" ({', '.join(masks)})"
                concerned.setdefault(text, []).append(each.name + which)
        return concerned

    def problems(self) -> Iterator[tuple[str, str, str]]:
        """Patient, method (empty if the whole patient failed) and cause."""
        yield from (("", "", cause) for cause in self.stray_rows)
        for each in self.outcomes:
            if each.record is None:
                yield each.name, "", each.problem
                continue
            for entry in each.record.entries:
                if cause := entry.failure or entry.withheld:
                    yield each.name, entry.name, cause
