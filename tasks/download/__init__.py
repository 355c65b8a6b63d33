"""Fetch each clip's window, or find its local file."""
