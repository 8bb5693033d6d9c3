"""A study's one HTML page, with its figures."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, groupby
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aortaflow.anatomy.regions import REGIONS
from aortaflow.cohort.patient import draw_sketch
from aortaflow.cohort.record import METHOD, SKETCH_FILE, TRUTH, Outcome
from aortaflow.cohort.statistics import (
    HEADLINE,
    Study,
    Summary,
    by_group,
    entries,
    headline_summaries,
    sources,
    summarise,
    values_of,
)
from aortaflow.core.metrics import MISSING, Metric
from aortaflow.results.notes import DIAMETER
from aortaflow.results.report.drawing import COLOURS, picture
from aortaflow.results.report.images import CONTOUR_COLOUR, TRUTH_COLOUR
from aortaflow.results.report.page import render

# Hollow and unlike, since methods often have the very same Hausdorff distance.
MARKERS = "os^Dv"
NARROW_TITLE_LETTERS = 24


def pictures(study: Study) -> dict[str, str]:
    """Those that need a truth are left out without one."""
    drawings = {"biomarkers": (draw_biomarkers, 2.2)}
    if study.table:
        drawings["scores"] = (draw_scores, 4.6)
    if study.table and study.methods:
        drawings |= {
            "bland_altman": (draw_bland_altman, 0.3 + 1.5 * len(study.methods)),
            "venc": (draw_against_venc, 2.3),
        }
    return {
        name: picture(partial(draw, study=study), height_inches=height)
        for name, (draw, height) in drawings.items()
    }


def examples(study: Study) -> list[tuple[str, list[tuple[str, str, float]], str]]:
    """Per method: the rank, name and Dice of its best, median and worst patient, and their picture."""
    folders = {each.name: each.folder for each in study.outcomes}
    found = []
    for method in study.methods if study.table else ():
        dice = study.table[0].values[method]
        if ranked := sorted(dice, key=dice.__getitem__):
            chosen = {"Best": ranked[-1], "Median": ranked[len(ranked) // 2], "Worst": ranked[0]}

            def draw(
                figure: Figure, method: str = method, names: Sequence[str] = tuple(chosen.values())
            ) -> None:
                panels = figure.subplots(
                    1, 3, gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0}
                )
                for axes, name in zip(panels, names, strict=True):
                    draw_sketch(axes, folders[name] / SKETCH_FILE, method)

            captions = [(rank, name, dice[name]) for rank, name in chosen.items()]
            found.append((method, captions, picture(draw, height_inches=2.8)))
    return found


def draw_scores(figure: Figure, study: Study) -> None:
    measures = [(measure, list(rows)) for measure, rows in groupby(study.table, lambda row: row.measure)]
    names = list(study.table[0].values)
    for number, (measure, rows) in enumerate(measures, 1):
        axes = figure.add_subplot(2, 2, number)
        for place, row in enumerate(rows):
            _boxes(axes, place, [list(row.values.get(name, {}).values()) for name in names])
        axes.set_xticks(range(len(rows)), [row.region.capitalize() for row in rows])
        axes.set_title(measure.title)
    _legend(figure, names)


def draw_biomarkers(figure: Figure, study: Study) -> None:
    shown = sources(study.outcomes)
    for axes, column in zip(figure.subplots(1, len(HEADLINE)), HEADLINE, strict=True):
        order = sorted(shown, key=lambda source: source[1] == TRUTH)
        _boxes(
            axes, 0, [values_of(study.outcomes, [each], "whole", column.key)[:, 0].tolist() for each in order]
        )
        axes.set(xticks=[], title=column.title)
    _legend(figure, [name for name, _ in order])


def draw_bland_altman(figure: Figure, study: Study) -> None:
    panels = figure.subplots(len(study.methods), len(HEADLINE), squeeze=False, sharex="col", sharey="col")
    for row, method, colour in zip(panels, study.methods, cycle(COLOURS)):
        row[0].set_ylabel(f"{method} − truth", parse_math=False)
        for axes, column in zip(row, HEADLINE, strict=True):
            ours, theirs = values_of(
                study.outcomes, [(method, METHOD), ("truth", TRUTH)], "whole", column.key
            ).T
            axes.scatter((ours + theirs) / 2, ours - theirs, s=7, color=colour)
            summary = summarise((ours - theirs).tolist())
            if summary.mean is not None:
                axes.axhline(summary.mean, color="black", linewidth=0.7)
            for limit in summary.limits_of_agreement or ():
                axes.axhline(limit, color="black", linewidth=0.6, linestyle="--")
    for axes, column in zip(panels[-1], HEADLINE, strict=True):
        axes.set_xlabel(column.title)
    figure.set_layout_engine("constrained")


def draw_against_venc(figure: Figure, study: Study) -> None:
    venc = _known_vencs(study.outcomes)
    rows = [row for row in study.table if row.region == "whole"]
    for axes, row in zip(figure.subplots(1, len(rows)), rows, strict=True):
        for method, colour, marker in zip(study.methods, cycle(COLOURS), cycle(MARKERS)):
            points = np.reshape(
                [(venc[name], value) for name, value in row.values[method].items() if name in venc], (-1, 2)
            )
            axes.scatter(*points.T, s=14, marker=marker, facecolor="none", edgecolor=colour, linewidth=0.7)
        axes.set(xlabel="VENC (cm/s)", title=fill(row.measure.title, NARROW_TITLE_LETTERS))
    _legend(figure, study.methods)


def _known_vencs(outcomes: Sequence[Outcome]) -> dict[str, float]:
    return {each.name: each.record.venc_cm_s for each in outcomes if each.record and each.record.venc_cm_s}


def _boxes(axes: Axes, place: float, samples: Sequence[Sequence[float]]) -> None:
    width = 0.8 / max(len(samples), 1)
    for index, (values, colour) in enumerate(zip(samples, cycle(COLOURS))):
        if len(values):
            line = {"color": colour, "linewidth": 0.8}
            axes.boxplot(
                values,
                positions=[place - 0.4 + (index + 0.5) * width],
                widths=0.8 * width,
                manage_ticks=False,
                boxprops=line,
                whiskerprops=line,
                capprops=line,
                medianprops={"color": colour, "linewidth": 1.6},
                flierprops={"marker": ".", "markersize": 3, "markeredgecolor": colour},
            )


def _legend(figure: Figure, names: Sequence[str]) -> None:
    figure.set_layout_engine("constrained")
    handles = [Line2D([], [], color=colour, linewidth=3) for _, colour in zip(names, cycle(COLOURS))]
    for text in figure.legend(
        handles, names, loc="outside lower center", ncols=max(len(names), 1)
    ).get_texts():
        text.set_parse_math(False)


PAGE_FILE = "study.html"
SMALLEST_P = 1e-5
MEANINGS = {
    "flow": "the U-Net that reads magnitude and velocities",
    "magnitude": "the U-Net that reads the magnitude alone",
    "leave-one-out": "for each patient, a U-Net trained on all the others",
}


def write_page(study: Study, folder: Path) -> None:
    headline = {column.key: column for column in HEADLINE}
    biomarkers = [
        (group, name, region, summaries)
        for group, outcomes in by_group(study.outcomes).items()
        for name, kind in sources(outcomes)
        for region in REGIONS
        if (summaries := headline_summaries(outcomes, (name, kind), region))[0][1].n
    ]
    page = render(
        "study.html",
        study=study,
        analysed=sum(each.record is not None for each in study.outcomes),
        with_truth=sum(bool(each.record and each.record.regions) for each in study.outcomes),
        problems=list(study.problems()),
        pictures=pictures(study),
        examples=examples(study),
        headline=headline,
        biomarkers=biomarkers,
        grouped=any(each.group for each in study.outcomes),
        meanings={name: MEANINGS[name] for name in study.methods if name in MEANINGS},
        caveats=list(
            dict.fromkeys(
                caveat
                for entry in entries(study.outcomes)
                for caveat, keys in entry.flags.items()
                if headline.keys() & keys
            )
        ),
        raters=[each for each in study.raters if each.place in REGIONS and each.key in headline],
        diameter_note=DIAMETER,
        mean_and_sd=mean_and_sd,
        p_text=p_text,
        contour_colour=CONTOUR_COLOUR,
        truth_colour=TRUTH_COLOUR,
    )
    (folder / PAGE_FILE).write_text(page, encoding="utf-8", errors="replace")


def mean_and_sd(column: Metric, summary: Summary) -> str:
    return column.text(summary.mean) + ("" if summary.sd is None else f" ± {column.text(summary.sd)}")


def p_text(p: float | None) -> str:
    return MISSING if p is None else f"< {SMALLEST_P:g}" if p < SMALLEST_P else f"{p:.2g}"
