"""The printable report of one exam: a single HTML file that loads nothing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from string import ascii_letters
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from aortaflow import __version__
from aortaflow.core.exam import Identity
from aortaflow.core.parameters import Parameters
from aortaflow.results import notes
from aortaflow.results.measurements import Analysis
from aortaflow.results.report.curves import draw_curves
from aortaflow.results.report.drawing import picture
from aortaflow.results.report.images import CONTOUR_COLOUR, TRUTH_COLOUR, draw_images, draw_sections
from aortaflow.results.report.pressure import draw_pressure
from aortaflow.results.report.walls import draw_comparison, draw_unrolled, draw_walls
from aortaflow.results.tables import tables


def write_report(
    analysis: Analysis, path: Path, *, identify: bool = False, parameters: Sequence[Parameters] = ()
) -> None:
    """It names the patient only with `identify`. `parameters` are those of reading and segmenting."""
    method, limits = notes.method_notes(analysis)[0], notes.standing_limits(analysis)
    page = render(
        "exam.html",
        analysis=analysis,
        patient=patient_lines(analysis.identity) if identify else {"Patient": "anonymous"},
        tables=tables(analysis),
        letters=letters(analysis),
        pictures=pictures(analysis),
        contour=notes.contour_text(analysis),
        method=method,
        limits=limits,
        said={method, *limits},
        warnings=list(dict.fromkeys(each.text for each in analysis.findings if each.text not in limits)),
        parameters=parameter_texts((*parameters, analysis.preparation, analysis.parameters)),
        contour_colour=CONTOUR_COLOUR,
        truth_colour=TRUTH_COLOUR,
    )
    path.write_text(page, encoding="utf-8")


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        version=__version__, research_use=notes.RESEARCH_USE, **values
    )


def letters(analysis: Analysis) -> dict[str, str]:
    """For the text of each notice that undermines a figure, in the order of the page."""
    notices = (*(each for check in analysis.quality for each in check.notices), *analysis.findings)
    return dict(
        zip(dict.fromkeys(each.text for each in notices if each.figures), ascii_letters, strict=False)
    )


def patient_lines(identity: Identity | None) -> dict[str, str]:
    if identity is None:
        return {"Patient": "not named in the exam's files"}
    return dict(zip(("Patient", "Patient ID", "Study date"), identity.readable, strict=True))


def pictures(analysis: Analysis) -> dict[str, str]:
    drawings = {
        "images": (draw_images, 4.3, True),
        "sections": (draw_sections, 2.4, bool(analysis.planes)),
        "walls": (draw_walls, 3.7, True),
        "unrolled": (draw_unrolled, 4.6, True),
        "curves": (draw_curves, 4.4, True),
        "pressure": (draw_pressure, 4.4, analysis.workup.pressure is not None),
        "comparison": (draw_comparison, 3.7, analysis.truth is not None),
    }
    return {
        name: picture(partial(draw, analysis=analysis), height_inches=height)
        for name, (draw, height, wanted) in drawings.items()
        if wanted
    }


def parameter_texts(groups: Sequence[Parameters]) -> dict[str, str]:
    return {
        name: "automatic" if (value := getattr(group, name)) is None else f"{value} {declared.unit}".strip()
        for group in groups
        for name, declared in group.declarations().items()
    }
