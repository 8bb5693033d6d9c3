"""A study's one HTML page."""

from pathlib import Path

from AortaFlowSegLib.anatomy.regions import REGIONS
from AortaFlowWSSLib.export.notes import DIAMETER
from AortaFlowWSSLib.export.table import MISSING, Column
from AortaFlowWSSLib.report.images import CONTOUR_COLOUR, TRUTH_COLOUR
from AortaFlowWSSLib.report.page import render
from AortaFlowWSSLib.study.biomarkers import HEADLINE, by_group, entries, headline_summaries, sources
from AortaFlowWSSLib.study.plots import examples, pictures
from AortaFlowWSSLib.study.results import Study
from AortaFlowWSSLib.study.statistics import Summary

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


def mean_and_sd(column: Column, summary: Summary) -> str:
    return column.text(summary.mean) + ("" if summary.sd is None else f" ± {column.text(summary.sd)}")


def p_text(p: float | None) -> str:
    return MISSING if p is None else f"< {SMALLEST_P:g}" if p < SMALLEST_P else f"{p:.2g}"
