"""The figures of one exam as a script sees them, whether just measured or read from a folder."""

import csv
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from shutil import copyfile
from typing import Any

from aortaflow.core.errors import InputError
from aortaflow.core.manifest import within
from aortaflow.core.metrics import METRICS, MOMENT
from aortaflow.core.notices import HasNotices, Notice
from aortaflow.core.output import check_format_version
from aortaflow.core.parameters import Parameters
from aortaflow.core.progress import Progress, silent
from aortaflow.core.threads import one_blas_thread
from aortaflow.io.masks import write_mask
from aortaflow.io.vessels import write_vessels
from aortaflow.results.export import FORMAT_VERSION, results_document, write_results
from aortaflow.results.folder import DOCUMENT_FILE, MASK_FILE, MOVING_MASK_FILE, VESSELS_FILE, results_output
from aortaflow.results.measurements import Analysis
from aortaflow.results.tables import tables

Rows = list[dict[str, Any]]


class Figures(dict[str, Any]):
    """The figures of one region or plane, by their keys in results.json, which are attributes too.

    None is what cannot be known. `flags` holds, per key, the texts of the notices that undermine it.

    Example:
        >>> result.regions["ascending"].wss_mean_pa
    """

    def __init__(self, entry: dict[str, Any]) -> None:
        super().__init__(
            {key: Figures(each) if isinstance(each, dict) else each for key, each in entry.items()}
        )

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"There is no figure {key}. There are: {', '.join(self)}.")
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Result(HasNotices, ABC):
    """What `analyse` measures and `load_results` reads back. Read its `notices` before its figures.

    Example:
        >>> result.regions["ascending"].wss_mean_pa
        >>> pandas.DataFrame(result.tables["flow"])
        >>> result.save("results")
    """

    @property
    @abstractmethod
    def document(self) -> dict[str, Any]:
        """The content of results.json."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, Rows]:
        """Each CSV file's rows up to `flags`, by its name, ready for `pandas.DataFrame`."""

    @abstractmethod
    def save(self, folder: str | Path, *, report: bool = True, overwrite: bool = False) -> None:
        """Write what the command writes, whole or not at all, in the place of any earlier results.

        Files that AortaFlow did not write, or that have been changed, go only with `overwrite`; inputs never.
        """

    @property
    def segments(self) -> dict[str, Figures]:
        """`root`, `ascending`, `arch`, `descending` and `abdominal`, as the guidelines cut them."""
        return self._figures("segments")

    @property
    def qp_qs(self) -> float | None:
        """Net flow in the main pulmonary artery over that in the ascending aorta, where both are measured."""
        return self.document.get("shunt", {}).get("qp_qs")

    @property
    def regions(self) -> dict[str, Figures]:
        """`whole`, and as far as the mask reaches `ascending` (with the arch), `descending`, `abdominal`."""
        return self._figures("regions")

    @property
    def subregions(self) -> dict[str, Figures]:
        """The wall's figures in the root, ascending aorta and arch, and their inner and outer curves."""
        return self._figures("subregions")

    @property
    def planes(self) -> dict[str, Figures]:
        """At the standard levels, in other vessels, and at the given planes as `plane_1` and on."""
        return self._figures("planes")

    @property
    def pulse_wave(self) -> Figures:
        """The pulse wave velocity, or why it is withheld."""
        return Figures(self.document["pulse_wave"])

    @property
    def pulse_waves(self) -> dict[str, Figures]:
        """The same in `ascending` (with the arch) and `descending`."""
        return self._figures("pulse_waves")

    @property
    def pressure_drops(self) -> dict[str, Figures]:
        """Across `narrowest`, along each region, and between given planes as `plane_1_to_plane_2`."""
        return self._figures("pressure_drops")

    @property
    def stenosis(self) -> dict[str, Figures]:
        """The jets through the `valve` and the `narrowest` section: speed, gradients, orifice area, angle."""
        return self._figures("stenosis")

    @property
    def systolic_frame(self) -> int:
        """Counted from 0."""
        return int(self.document["systolic_frame"])

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What to look at before trusting the figures."""
        # The folders of 0.2.0 have only the texts.
        return tuple(map(Notice.from_stored, self.document.get("notices", self.document["warnings"])))

    def _figures(self, group: str) -> dict[str, Figures]:
        return {name: Figures(entry) for name, entry in self.document.get(group, {}).items()}

    def __repr__(self) -> str:
        return f"<Result of {', '.join(self.regions)}, with {len(self.warnings)} warnings>"


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredResult(Result):
    """Its `analysis` has the arrays too: the mask, the wall and its maps."""

    analysis: Analysis
    parameters: Sequence[Parameters]  # of reading and segmenting, as far as they are known
    inputs: Sequence[Path]
    keeps_mask: bool  # only one that was segmented for it is saved with it

    @cached_property
    def document(self) -> dict[str, Any]:
        return results_document(self.analysis, self.parameters)

    @cached_property
    def tables(self) -> dict[str, Rows]:
        return {name: table.flat() for name, table in tables(self.analysis).items()}

    @one_blas_thread()
    def save(
        self,
        folder: str | Path,
        *,
        report: bool = True,
        identify: bool = False,
        overwrite: bool = False,
        movie: bool = False,
        paraview: bool = False,
        pathlines_from: str | None = None,
        progress: Progress = silent,
    ) -> None:
        """With `identify`, the report names the patient.

        `movie` adds pathlines.gif, and `paraview` a time series. `pathlines_from` names a plane to start at.
        """
        analysis, mask = self.analysis, self.analysis.mask
        used = [None if self.keeps_mask else mask, analysis.truth.mask if analysis.truth else None]
        output = results_output(
            Path(folder).expanduser(), inputs=self.inputs, masks=used, overwrite=overwrite
        )
        with output.staged() as scratch:
            if self.keeps_mask:
                write_mask(mask, scratch / MASK_FILE)
                if mask.vessels:
                    write_vessels(mask, scratch / VESSELS_FILE)
                if mask.every_frame is not None:
                    write_mask(mask, scratch / MOVING_MASK_FILE, times_ms=analysis.cycle.times_ms)
            write_results(
                analysis,
                scratch,
                report=report,
                identify=identify,
                movie=movie,
                paraview=paraview,
                pathlines_from=pathlines_from,
                parameters=self.parameters,
                progress=progress,
            )


class SavedResult(Result):
    def __init__(self, folder: Path, document: dict[str, Any]) -> None:
        self.folder, self._document = folder, document
        self._files = [name for name in document["files"] if within(folder, name)]
        self._tables = {name[:-4]: _rows(folder / name) for name in self._files if name.endswith(".csv")}

    @property
    def document(self) -> dict[str, Any]:
        return self._document

    @property
    def tables(self) -> dict[str, Rows]:
        return self._tables

    def save(self, folder: str | Path, *, report: bool = True, overwrite: bool = False) -> None:
        """Copies the files that results.json lists. A mask beside them may be another run's, and is left."""
        files = [name for name in self._files if report or Path(name).stem != "report"]
        inputs = [self.folder / DOCUMENT_FILE]
        with results_output(
            Path(folder).expanduser(), inputs=inputs, overwrite=overwrite
        ).staged() as scratch:
            for name in files:
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                copyfile(self.folder / name, scratch / name)
            (scratch / DOCUMENT_FILE).write_text(json.dumps(self.document | {"files": files}, indent=2))


def load_results(folder: str | Path) -> Result:
    """Read a folder that `Result.save`, a panel or the command wrote, in this or any earlier version.

    Args:
        folder: The folder, or the results.json in it.

    Example:
        >>> af.load_results("results").regions["whole"].wss_mean_pa
    """
    folder = Path(folder).expanduser().absolute()
    folder = folder.parent if folder.name == DOCUMENT_FILE else folder
    try:
        document = json.loads((folder / DOCUMENT_FILE).read_bytes())
        check_format_version(document["format_version"], FORMAT_VERSION, folder)
        return SavedResult(folder, document)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"The files in {folder} are not as AortaFlow wrote them.") from error


def _rows(path: Path) -> Rows:
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines(keepends=True))
    keys = header[: header.index("flags") + 1]
    return [{key: _value(key, text) for key, text in zip(keys, row, strict=False)} for row in rows]


def _value(key: str, text: str) -> Any:
    name = key.removesuffix("_lowest").removesuffix("_highest")
    if name not in METRICS and name not in (each.key for each in MOMENT):
        return text
    return (int if name == "frame" else float)(text) if text else None
