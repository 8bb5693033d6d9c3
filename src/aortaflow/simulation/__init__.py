"""Synthetic exams with known answers."""
