"""Centreline, landmarks and regions of any mask."""
