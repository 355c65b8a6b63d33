"""Probing, decoding, sampling and cutting of videos and images. It knows no workspace."""
