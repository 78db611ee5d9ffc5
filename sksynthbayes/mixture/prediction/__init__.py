"""Predictions for new rows, integrated over the mixed posterior."""
