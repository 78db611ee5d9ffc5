"""The synthesizer of Gaussian rows, and its posterior."""
