"""Normalise and spell-clean captions."""
