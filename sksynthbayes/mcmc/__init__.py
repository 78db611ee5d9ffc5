"""Samplers and convergence diagnostics, on plain arrays."""
