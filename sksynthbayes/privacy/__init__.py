"""Accounting, noise and every mechanism that computes on private values."""
