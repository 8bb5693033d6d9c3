"""From an exam's files to a segmented aorta."""

__version__ = "0.2.0"
