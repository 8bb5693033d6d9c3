"""The centreline, sections, regions and wall of a mask."""
