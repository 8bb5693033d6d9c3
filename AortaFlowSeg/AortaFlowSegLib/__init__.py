"""The scene and the panel of AortaFlowSeg, and what AortaFlowWSS shares of them."""

import sys
from pathlib import Path

# In a dropped folder the library is in `src`. An installed extension has it beside the modules.
_SOURCE = Path(__file__).resolve().parents[2] / "src"
if (_SOURCE / "aortaflow").is_dir():
    sys.path.insert(0, str(_SOURCE))
