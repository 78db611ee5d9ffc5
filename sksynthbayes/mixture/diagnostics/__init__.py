"""Checks of a release, and of an analysis of it."""
