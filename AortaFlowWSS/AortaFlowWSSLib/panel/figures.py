"""The warnings and the tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import qt
from slicer.i18n import tr as _

from aortaflow.core import metrics
from aortaflow.results.measurements import Analysis
from aortaflow.results.notes import RESEARCH_USE, contour_text, method_notes
from aortaflow.results.tables import Cell, Table, tables
from AortaFlowSegLib.panel.controls import fill_list
from AortaFlowSegLib.panel.messages import on, say, say_notices
from AortaFlowWSSLib.panel.section import Panel, Section, State
from AortaFlowWSSLib.scene.raters import agreement_of, agreement_table
from AortaFlowWSSLib.scene.request import TRUTH, chosen

# Labels that fit a small screen, and need no note.
HEADLINE = (
    replace(metrics.PEAK_WSS, range_key=""),
    replace(metrics.PEAK, label="Peak speed"),
    metrics.NET_FLOW,
    replace(metrics.LARGEST, label="Widest", range_key=""),
)
SYSTOLIC_WSS = replace(metrics.MEAN, label="Mean WSS at systole", range_key="")
# These are drawn as curves or shown above the tables, and exported.
ELSEWHERE = (
    "wss_curves",
    "flow_curves",
    "pressure_curves",
    "pressure_drops",
    "energy_curves",
    "profile",
    "notices",
)
# A table of so few rows is turned, to fit the panel's width.
MOST_ROWS_TURNED = 4
WIDEST_HEADER = 15  # letters
FLAGGED = (255, 170, 0, 60)
SCROLL_BAR_PIXELS = 16


class FiguresSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        self._analysis: Analysis | None = None
        self._tables: dict[str, Table] = {}
        self._shown: Table | None = None
        for widget in (self.ui.headlineWidget, self.ui.tableWidget):
            widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        on(self.ui.tableBox, "activated(int)", lambda index: panel.refresh_soon())

    def refresh(self, state: State) -> None:
        ui, analysis = self.ui, state.result.analysis if state.result else None
        ui.headlineArea.visible = ui.figuresSection.visible = analysis is not None
        say_notices(ui.warningsLabel, ui.noticeLabel, analysis.findings if analysis else ())
        if analysis is None:
            self.forget()
            return
        if analysis is not self._analysis:
            self._analysis = analysis
            self._tables = {name: each for name, each in tables(analysis).items() if name not in ELSEWHERE}
            self._show_headline(self._tables.get("segments", self._tables["regions"]), analysis)
            agreements = agreement_of(chosen(state.flow, TRUTH).node)
            if agreements and TRUTH not in state.changed:
                self._tables["raters"] = agreement_table(agreements)
        table = self._tables[
            fill_list(ui.tableBox, {name: _(each.title) for name, each in self._tables.items()})
        ]
        if table is not self._shown:
            self._shown = table
            _fill(ui.tableWidget, table)
        say(ui.flagsLabel, *_footnotes(table, analysis))
        notes = [note for note in table.notes if note not in method_notes(analysis)]
        contour = _("The contour is {origin}.").format(origin=contour_text(analysis))
        say(ui.notesLabel, " ".join([*notes, contour, RESEARCH_USE]))

    def forget(self) -> None:
        self._analysis, self._shown, self._tables = None, None, {}

    def _show_headline(self, parts: Table, analysis: Analysis) -> None:
        # A result of 0.2.0 has no peak.
        old = all(each.wss_peak_pa is None for each in analysis.regions.values())
        table = replace(
            parts, columns=(parts.columns[0], SYSTOLIC_WSS if old else HEADLINE[0], *HEADLINE[1:])
        )
        _fill(self.ui.headlineWidget, table, may_turn=False)
        say(self.ui.headlineFlags, *_footnotes(table, analysis))


def _footnotes(table: Table, analysis: Analysis) -> list[str]:
    """What the box of warnings says is not said again."""
    texts = (_("See the warnings.") if each in analysis.findings else each.text for each in table.flags)
    return [f"* {text}" for text in dict.fromkeys(texts)]


def _fill(widget: Any, table: Table, *, may_turn: bool = True) -> None:
    names, titles = [_(row[0].text) for row in table.rows], [_(each.title) for each in table.columns[1:]]
    rows: Sequence[Sequence[Cell]] = [row[1:] for row in table.rows]
    if may_turn and len(rows) <= MOST_ROWS_TURNED:
        names, titles, rows = titles, names, list(zip(*rows, strict=True))
    widget.clear()
    widget.rowCount, widget.columnCount = len(names), len(titles)
    widget.setVerticalHeaderLabels([_broken(name) if len(name) > WIDEST_HEADER else name for name in names])
    widget.setHorizontalHeaderLabels([_broken(title) for title in titles])
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            widget.setItem(row, column, _item(cell))
    widget.resizeColumnsToContents()
    widget.resizeRowsToContents()
    height = widget.horizontalHeader().sizeHint.height() + sum(map(widget.rowHeight, range(len(names))))
    widget.setFixedHeight(height + SCROLL_BAR_PIXELS)


def _broken(title: str) -> str:
    """In two lines, at the space nearest to its middle."""
    spaces = [index for index, letter in enumerate(title) if letter == " "]
    at = min(spaces, key=lambda index: abs(index - len(title) / 2), default=None)
    return title if at is None else f"{title[:at]}\n{title[at + 1 :]}"


def _item(cell: Cell) -> Any:
    text = cell.text + "*" * bool(cell.flags)
    item = qt.QTableWidgetItem(f"{text}\n({cell.range_text})" if cell.range_text else text)
    if not isinstance(cell.value, str):
        item.setTextAlignment(qt.Qt.AlignCenter)
    if cell.flags:
        item.setBackground(qt.QBrush(qt.QColor(*FLAGGED)))
        item.setToolTip("\n".join(flag.text for flag in cell.flags))
    return item
