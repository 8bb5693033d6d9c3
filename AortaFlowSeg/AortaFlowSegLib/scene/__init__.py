"""Exams and masks to and from MRML nodes."""
