"""Comparing two runs: their settings, their data, and their scores clip by clip."""
