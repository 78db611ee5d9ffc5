"""Announced analyses, and follow-ups of a release."""
