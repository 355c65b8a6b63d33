"""Answers for clips that have no label, and timelines for long recordings."""
