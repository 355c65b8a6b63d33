"""Torch modules and decoding. Nothing here reads files or settings."""
