"""Checkpoints, published tables, fingerprints and the lock. Knows nothing of video."""
