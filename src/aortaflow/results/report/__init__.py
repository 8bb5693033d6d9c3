"""The printable report of one exam."""
