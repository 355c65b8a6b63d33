"""Timelines of the held-out recordings, as `clipmill predict` would make them."""
