"""A stand-in for Slicer's desktop: real MRML and rendering, with PySide6 held to PythonQt's rules."""
