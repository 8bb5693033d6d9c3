"""The types and array helpers that every step shares."""
