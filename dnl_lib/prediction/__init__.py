"""Predictions for ordinary photos."""
