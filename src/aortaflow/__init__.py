"""The aorta in 4D flow MRI: segmentation, wall shear stress, flow and diameter. For research use.

Example:
    >>> import aortaflow as af
    >>> result = af.analyse("patient01.zip", rr_ms=820)
    >>> result.regions["ascending"].wss_mean_pa
    >>> result.save("results")
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

# Each name is imported when first used, so that `--help` and Slicer's start load no numerics.
_HOMES = {
    "Exam": "core.exam",
    "Figures": "results.result",
    "Grid": "core.grid",
    "InputError": "core.errors",
    "Landmarks": "anatomy.landmarks",
    "METRICS": "core.metrics",
    "Mask": "core.mask",
    "MeasuredResult": "results.result",
    "Metric": "core.metrics",
    "Notice": "core.notices",
    "Prepared": "corrections.prepared",
    "Question": "core.errors",
    "Result": "results.result",
    "analyse": "results.pipeline",
    "load_results": "results.result",
    "prepare": "results.pipeline",
    "read_exam": "results.pipeline",
    "read_mask": "io.masks",
    "segment": "results.pipeline",
    "write_mask": "io.masks",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from aortaflow.anatomy.landmarks import Landmarks as Landmarks
    from aortaflow.core.errors import InputError as InputError
    from aortaflow.core.errors import Question as Question
    from aortaflow.core.exam import Exam as Exam
    from aortaflow.core.grid import Grid as Grid
    from aortaflow.core.mask import Mask as Mask
    from aortaflow.core.metrics import METRICS as METRICS
    from aortaflow.core.metrics import Metric as Metric
    from aortaflow.core.notices import Notice as Notice
    from aortaflow.corrections.prepared import Prepared as Prepared
    from aortaflow.io.masks import read_mask as read_mask
    from aortaflow.io.masks import write_mask as write_mask
    from aortaflow.results.pipeline import analyse as analyse
    from aortaflow.results.pipeline import prepare as prepare
    from aortaflow.results.pipeline import read_exam as read_exam
    from aortaflow.results.pipeline import segment as segment
    from aortaflow.results.result import Figures as Figures
    from aortaflow.results.result import MeasuredResult as MeasuredResult
    from aortaflow.results.result import Result as Result
    from aortaflow.results.result import load_results as load_results
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'aortaflow' has no attribute {name!r}")
        return getattr(import_module(f"aortaflow.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
