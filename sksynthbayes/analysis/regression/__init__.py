"""Regressions that are given by a formula."""
