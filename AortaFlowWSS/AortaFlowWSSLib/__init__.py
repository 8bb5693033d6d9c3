"""The scene and the panel of AortaFlowWSS."""

import AortaFlowSegLib  # noqa: F401 (it finds the library)
