"""Predict with each model and score the predictions."""
