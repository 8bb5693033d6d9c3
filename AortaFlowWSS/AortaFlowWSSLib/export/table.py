"""The one description of a table that the panel, the CSV files and the report all draw from."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from AortaFlowWSSLib.measurements.quality import Check, flags_of

MISSING = "–"


@dataclass(frozen=True)
class Column:
    key: str  # as in results.json
    label: str
    unit: str = ""
    decimals: int | None = None  # None for text
    range_key: str = ""  # where the row keeps this figure's (lowest, highest)

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def text(self, value: Any) -> str:
        if value is None:
            return MISSING
        return str(value) if self.decimals is None else f"{value:z.{self.decimals}f}"


@dataclass(frozen=True)
class Cell:
    value: Any  # a number, text or None
    text: str  # the value, rounded for reading
    range: tuple[float, float] | None
    range_text: str
    flags: tuple[Check, ...]  # what undermines it: each has a `label` and a `caveat`


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str  # of its CSV file
    title: str
    columns: tuple[Column, ...]  # the first names the row
    records: tuple[Mapping[str, Any], ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = field(default=(), repr=False)

    @property
    def rows(self) -> list[list[Cell]]:
        return [[self._cell(record, column) for column in self.columns] for record in self.records]

    def _cell(self, record: Mapping[str, Any], column: Column) -> Cell:
        value, ends = record[column.key], record.get(column.range_key)
        flags = () if value is None else flags_of(self.checks, column.key)
        return Cell(value, column.text(value), ends, "–".join(map(column.text, ends or ())), flags)


def write_csv(table: Table, path: Path, facts: Mapping[str, Any]) -> None:
    """Unrounded but for float32's noise; the facts repeat on each row, so that a pasted row keeps them."""
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow([*(key for column in table.columns for key in csv_keys(column)), "flags", *facts])
        for row in table.rows:
            values, flagged = [], defaultdict(list)
            for column, cell in zip(table.columns, row, strict=True):
                values += [cell.value, *(cell.range or (None, None))][: len(csv_keys(column))]
                for check in cell.flags:
                    flagged[check.caveat].append(column.key)
            flags = " ".join(f"{', '.join(keys)}: {caveat}" for caveat, keys in flagged.items())
            writer.writerow([*map(rounded, values), flags, *facts.values()])


def csv_keys(column: Column) -> tuple[str, ...]:
    return (
        (column.key, f"{column.key}_lowest", f"{column.key}_highest") if column.range_key else (column.key,)
    )


def rounded(value: Any) -> Any:
    return float(f"{value:.7g}") if isinstance(value, float) else value
