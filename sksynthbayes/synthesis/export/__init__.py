"""Synthetic data sets as files for other software."""
