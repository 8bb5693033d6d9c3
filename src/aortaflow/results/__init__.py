"""An analysis, its metrics and its files."""
