"""Differentially private mechanisms, and the calibration of their noise."""
